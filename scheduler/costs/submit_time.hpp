#pragma once

#include "scheduler/costs/tuning.hpp"

#include <algorithm>

namespace tandem::detail {

// A thread's time for each task while it streams them to one side. It is a running mean, because much of that time
// comes in lumps, such as waking a thread or collecting results. Any thread may call any member.
class submit_time {
 public:
  // It is optimistic until the side has woken up, and has had the stream for as long again.
  operator float() const { return is_known() ? static_cast<float>(mean_) : tuning::least_submit_ns; }
  bool is_known() const { return spent_ > 2 * tuning::waking_ns && windows_ != 0; }

  void add_window(float time_for_each) {
    const float before = spent_;
    spent_ = before + time_for_each * tuning::tasks_in_window;
    const unsigned count = windows_ = before < tuning::waking_ns ? 0 : std::min(windows_ + 1, windows_in_mean);
    mean_ = mean_ + (time_for_each - mean_) / static_cast<float>(std::max(count, 1U));
  }

  void forget() { spent_ = 0; }

 private:
  static constexpr unsigned windows_in_mean = 32;

  relaxed_atomic<float> mean_, spent_;
  relaxed_atomic<unsigned> windows_;
};

}  // namespace tandem::detail
