#pragma once

#include "scheduler/core/wait.hpp"
#include "scheduler/costs/task_costs.hpp"
#include "scheduler/placement/tuning.hpp"

#include <optional>
#include <utility>

namespace tandem::detail {

// Times one thread's submissions of one type, a window of them at a time. A window counts for a side only if all of
// its tasks went there, in one *burst*: with no wait between them.
class submit_meter {
 public:
  bool is_in_same_burst() const { return waits_ == waits_of_thread; }
  void start_burst() {
    waits_ = waits_of_thread;
    last_burst_ = count_ - std::exchange(burst_begin_, count_);
    is_mixed_ = true;
  }
  void count_task(task_costs& costs) {
    if (count_++ % tuning::tasks_in_window == 0) [[unlikely]]
      start_window(costs);
  }
  unsigned left_in_window() const { return static_cast<unsigned>(-count_ % tuning::tasks_in_window); }
  void count_within_window(unsigned tasks) { count_ += tasks; }
  // Where the tasks go from now on, if all go to one side.
  void note_side(std::optional<unsigned> side) { is_mixed_ |= std::exchange(side_, side) != side; }
  // For a task that needs copies first, which later ones will not.
  void spoil_window() { is_spoilt_ = true; }

  bool is_stream(bool of_tiny_tasks = false) const {
    return interval_ < (of_tiny_tasks ? tuning::tiny_stream_interval_ns : tuning::stream_interval_ns);
  }
  // In tasks.
  float expected_burst() const { return static_cast<float>(std::max(last_burst_, count_ - burst_begin_)); }

 private:
  [[gnu::noinline]] void start_window(task_costs& costs) {
    const clock::time_point before = std::exchange(begun_, clock::now());
    const bool has_one_side = !std::exchange(is_mixed_, false) && side_;
    if (std::exchange(is_spoilt_, false)) return;
    const bool was_stream = is_stream(true);
    // One pause does not end a stream, but a few windows of lone tasks do.
    interval_ = std::min(nanoseconds_in(begun_ - before) / tuning::tasks_in_window, 2 * interval_ + 1);
    if (was_stream && has_one_side) costs.submitting_to(*side_).add_window(interval_);
  }

  clock::time_point begun_{};
  float interval_ = tuning::tiny_stream_interval_ns;
  unsigned waits_ = 0;
  std::uint64_t count_ = 0, burst_begin_ = 0, last_burst_ = 0;
  std::optional<unsigned> side_;
  bool is_mixed_ = false, is_spoilt_ = false;
};

}  // namespace tandem::detail
