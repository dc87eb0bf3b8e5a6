// How a replay that submits children uses cached memory.
//
// The replay is given the GPU's copies if one of its tasks is likely to use them, and is otherwise like any CPU task.
// Its `anywhere` tasks are placed by their buffers' group, as they would be outside a graph.
#pragma once

#include "scheduler/memory/held_copies.hpp"

#include <optional>

namespace tandem::detail {

// The cached memory that a recording's tasks view.
class cached_views {
 public:
  // What one replay asks of the cache.
  struct plan {
    bool wants_device = false;
    bool cores_have_inputs = false;  // of the `anywhere` tasks
  };

  explicit cached_views(scheduler_core& scheduler) : scheduler_(scheduler) {}

  void add(const task_record&, std::span<const viewed_range>);
  // Call once, after the last add().
  void finish();

  plan make_plan() const;
  // Adds the views that the host must have too.
  void declare(plan, task_accesses&) const;

  // One replay, within its task.
  class use {
   public:
    use(const cached_views&, plan);
    // Gives a new child its side and the copies that it needs. Returns the views that order it among those.
    std::vector<viewed_range> admit(task_record& child);

   private:
    scheduler_core& scheduler_;
    const bool cores_have_inputs_;
    std::optional<held_copies> held_;
  };

 private:
  scheduler_core& scheduler_;
  bool has_gpu_task_ = false;
  range_set written_;
  range_set cpu_inputs_, placed_inputs_;  // of `on_cpu` and `anywhere` tasks, and written by none
  range_set placed_;                      // all that `anywhere` tasks view
};

}  // namespace tandem::detail
