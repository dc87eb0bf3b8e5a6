#pragma once

#include "scheduler/costs/tuning.hpp"

#include <algorithm>

namespace tandem::detail {

// A thread's time for each task while it streams them to one side. It is a running mean, because much of that time
// comes in lumps, such as waking a thread or collecting results. Any thread may call any member.
class submit_time {
 public:
  // It is optimistic until the side has had the stream for long enough to wake up.
  operator float() const { return is_known() ? static_cast<float>(mean_) : tuning::least_submit_ns; }
  bool is_known() const { return mean_ * static_cast<float>(windows_) * tuning::tasks_in_window > tuning::waking_ns; }

  void add_window(float time_for_each) {
    const unsigned count = windows_ + 1;
    windows_ = count;
    mean_ = mean_ + (time_for_each - mean_) / static_cast<float>(std::clamp(count, 1U, windows_in_mean));
  }

  void forget() { windows_ = 0; }

 private:
  static constexpr unsigned windows_in_mean = 32;

  relaxed_atomic<float> mean_;
  relaxed_atomic<unsigned> windows_;
};

}  // namespace tandem::detail
