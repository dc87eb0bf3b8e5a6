// A histogram of latencies, in constant memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdio>
#include <string>

namespace live_filter {

class latencies {
 public:
  explicit latencies(std::chrono::nanoseconds deadline) : deadline_(deadline) {}

  void add(std::chrono::nanoseconds latency) {
    ++counts_[bucket_of(latency)];
    ++total_;
    missed_ += latency > deadline_ ? 1 : 0;
    worst_ = std::max(worst_, latency);
  }

  void print() const {
    constexpr std::size_t longest_bar = 50;
    const auto first = static_cast<std::size_t>(std::ranges::find_if(counts_, std::identity()) - counts_.begin());
    for (std::size_t bucket = first; bucket <= bucket_of(worst_); ++bucket) {
      const std::string bar((counts_[bucket] * longest_bar + total_ - 1) / total_, '#');
      std::printf("under %8zu us %8zu %s\n", std::size_t{1} << bucket, counts_[bucket], bar.c_str());
    }
    std::printf("Worst latency %zu us. Missed %zu of %zu deadlines of %zu us\n", microseconds(worst_), missed_, total_,
                microseconds(deadline_));
  }

 private:
  static std::size_t microseconds(std::chrono::nanoseconds span) {
    return static_cast<std::size_t>(span.count()) / 1000;
  }
  static std::size_t bucket_of(std::chrono::nanoseconds span) { return std::bit_width(microseconds(span)); }

  std::chrono::nanoseconds deadline_, worst_{};
  std::array<std::size_t, 64> counts_{};
  std::size_t total_ = 0, missed_ = 0;
};

}  // namespace live_filter
