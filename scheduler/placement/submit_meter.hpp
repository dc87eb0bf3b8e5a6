#pragma once

#include "scheduler/costs/task_costs.hpp"
#include "scheduler/placement/tuning.hpp"

#include <optional>
#include <utility>

namespace tandem::detail {

// Times one thread's submissions of one type, a window of them at a time. A window counts for a side only if all of
// its tasks went there.
class submit_meter {
 public:
  void count_task(task_costs& costs) {
    if (--left_ == 0) [[unlikely]]
      start_window(costs);
  }
  // Where the tasks go from now on, if all go to one side.
  void note_side(std::optional<unsigned> side) { has_changed_sides_ |= std::exchange(side_, side) != side; }
  // For a task that needs copies first, which later ones will not.
  void spoil_window() { is_spoilt_ = true; }

  bool is_stream() const { return interval_ < tuning::stream_interval_ns; }

 private:
  [[gnu::noinline]] void start_window(task_costs& costs) {
    const clock::time_point before = std::exchange(begun_, clock::now());
    left_ = tuning::tasks_in_window;
    const bool has_one_side = !std::exchange(has_changed_sides_, false) && side_;
    if (std::exchange(is_spoilt_, false)) return;
    const bool was_stream = is_stream();
    // One pause does not end a stream, but a few windows of lone tasks do.
    interval_ = std::min(nanoseconds_in(begun_ - before) / tuning::tasks_in_window, 2 * interval_ + 1);
    if (was_stream && has_one_side) costs.submitting_to(*side_).add_window(interval_);
  }

  clock::time_point begun_{};
  float interval_ = tuning::stream_interval_ns;
  unsigned left_ = 1;
  std::optional<unsigned> side_;
  bool has_changed_sides_ = false, is_spoilt_ = false;
};

}  // namespace tandem::detail
