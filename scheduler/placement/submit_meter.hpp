#pragma once

#include "scheduler/costs/task_costs.hpp"
#include "scheduler/placement/tuning.hpp"

#include <utility>

namespace tandem::detail {

// Times one thread's submissions of one type, a window of them at a time.
class submit_meter {
 public:
  // Returns true if the task is the first of a window. The caller must then call start_window().
  bool count_task() { return --left_ == 0; }
  // Counts it and returns true, unless it is such a first.
  bool count_within_window() { return left_ > 1 && !count_task(); }
  void count_sent_to_device() { ++sent_; }
  // For a task that needs copies first, which later ones will not.
  void spoil_window() { is_spoilt_ = true; }

  void start_window(task_costs& costs) {
    const clock::time_point before = std::exchange(begun_, clock::now());
    if (!std::exchange(is_spoilt_, false)) add_window(costs, nanoseconds_in(begun_ - before));
    left_ = tuning::tasks_in_window;
    sent_ = 0;
  }

  bool is_at_start() const { return left_ == tuning::tasks_in_window; }
  bool is_stream() const { return interval_ < tuning::stream_interval_ns; }

 private:
  void add_window(task_costs& costs, float took) {
    const bool was_stream = is_stream();
    // One pause does not end a stream, but a few windows of lone tasks do.
    interval_ = std::min(took / tuning::tasks_in_window, 2 * interval_ + 1);
    const unsigned side = sent_ > tuning::tasks_in_window / 2 ? task_costs::side_of(0) : task_costs::cores;
    if (was_stream) costs.submitting_to(side).add_window(interval_);
  }

  clock::time_point begun_{};
  float interval_ = tuning::stream_interval_ns;
  unsigned left_ = 1, sent_ = 0;
  bool is_spoilt_ = false;
};

}  // namespace tandem::detail
