#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <mutex>

namespace example {

// Prints how far a run has come, at most once a second and not in its first. Any thread may add to it.
class progress {
 public:
  explicit progress(std::uint64_t total) : total_(total) {}

  void add(std::uint64_t amount) {
    const std::lock_guard lock(mutex_);
    done_ += amount;
    if (clock::now() - shown_ < std::chrono::seconds(1)) return;
    shown_ = clock::now();
    std::fprintf(stderr, "%3d%%\n", static_cast<int>(100 * done_ / total_));
  }

 private:
  using clock = std::chrono::steady_clock;

  std::mutex mutex_;
  std::uint64_t total_, done_ = 0;
  clock::time_point shown_ = clock::now();
};

}  // namespace example
