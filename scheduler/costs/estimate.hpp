#pragma once

#include "runtime/sync.hpp"

#include <algorithm>
#include <array>

namespace tandem::detail {

// Times in the cost model are floats of nanoseconds, and 0 is unknown.
inline float nanoseconds_in(clock::duration span) { return std::chrono::duration<float, std::nano>(span).count(); }

// The median of the last few samples: two outliers do not move it, and three samples of a change do.
// One thread at a time adds to it, and any may read its value.
class estimate {
 public:
  static constexpr unsigned window = 5;

  operator float() const { return value_; }
  unsigned samples() const { return samples_; }

  void add(float sample) {
    const unsigned count = samples_ + 1;

    recent_[(count - 1) % window] = std::max(sample, least);
    samples_ = count < 2 * window ? count : window;
    auto sorted = recent_;
    const unsigned used = std::min(count, window);
    // The lower of two, because first runs are cold.
    std::nth_element(sorted.begin(), sorted.begin() + (used - 1) / 2, sorted.begin() + used);
    value_ = sorted[(used - 1) / 2];
  }

  void forget() {
    samples_ = 0;
    value_ = 0;
  }

  // A value to go by until the first sample.
  void guess(float value) {
    if (samples_ == 0) value_ = value;
  }

 private:
  static constexpr float least = 1e-6F;  // since 0 is unknown

  relaxed_atomic<float> value_;
  relaxed_atomic<unsigned> samples_;  // stays from `window` to twice that, once there
  std::array<float, window> recent_{};
};

// Of those that are known.
template <class Times>
float least_of(const Times& times) {
  float least = 0;
  for (const float time : times) {
    if (time != 0 && (least == 0 || time < least)) least = time;
  }
  return least;
}

}  // namespace tandem::detail
