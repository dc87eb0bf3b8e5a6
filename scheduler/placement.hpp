// Decides which sides may run a task.
#pragma once

#include "scheduler/engine.hpp"

namespace tandem::detail {

void choose_portable_place(engine&, task_record&, placement asked, std::span<const viewed_range>);

// For a task that a device may run. Teams have costs wherever they run, since their shape is tuned.
inline void attach_costs(engine& scheduler, task_record& task, std::span<const viewed_range> views) {
  if (task.where == placement::anywhere) task.why = reason::unmeasured;
  if (task.where == placement::anywhere || task.kind->gpu->team)
    task.portable().costs = &scheduler.costs.costs_of(task, views);
}

// The common case of choose_place(): nothing stands in the way of what the policy asks.
inline bool place_as_asked(engine& scheduler, task_record& task, placement asked, std::span<const viewed_range> views) {
  task.where = asked;
  task.why = reason::asked_for;
  if (asked == placement::cpu) return true;
  const gpu_agent* const agent = scheduler.devices.if_ready();
  if (agent == nullptr || (asked == placement::anywhere && scheduler.forced_side)) return false;
  attach_costs(scheduler, task, views);

  if (asked == placement::anywhere && scheduler.placer.keep_on_cores(task)) return true;
  if (task.kind->gpu->heavy || task.kind->is_native()) return false;  // their agents may need starting

  const auto suits = [&](const viewed_range& view) {
    const reach kind = scheduler.memory->space.reach_of(view.begin, view.end);
    return kind == reach::both || (kind == reach::device_only && asked == placement::gpu);
  };
  return !agent->broken() && agent->has_code_for(*task.kind->gpu) && std::ranges::all_of(views, suits);
}

// Sets the task's `where` and `why`, or throws if it can run nowhere that it was asked to.
inline void choose_place(engine& scheduler, task_record& task, placement asked, std::span<const viewed_range> views) {
  if (!place_as_asked(scheduler, task, asked, views)) choose_portable_place(scheduler, task, asked, views);
}

}  // namespace tandem::detail
