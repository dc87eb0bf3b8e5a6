// Decides which sides may run a task.
#pragma once

#include "scheduler/engine.hpp"

namespace tandem::detail {

void choose_portable_place(engine&, task_record&, placement asked, std::span<const viewed_range>);

// The common case of choose_place(): the policy names a side, and nothing stands in the way.
inline bool place_as_asked(engine& scheduler, task_record& task, placement asked, std::span<const viewed_range> views) {
  task.where = asked;
  task.why = reason::asked_for;
  if (asked != placement::gpu) return asked == placement::cpu;
  const gpu_agent* const agent = scheduler.device.if_ready();
  const auto reachable = [&](const viewed_range& view) {
    return scheduler.memory->space.reach_of(view.begin, view.end) != reach::host_only;
  };
  return agent != nullptr && !agent->broken() && !task.kind->gpu->heavy && agent->has_code_for(*task.kind->gpu) &&
         std::ranges::all_of(views, reachable);
}

// Sets the task's `where` and `why`, or throws if it can run nowhere that it was asked to.
inline void choose_place(engine& scheduler, task_record& task, placement asked, std::span<const viewed_range> views) {
  if (!place_as_asked(scheduler, task, asked, views)) choose_portable_place(scheduler, task, asked, views);
}

}  // namespace tandem::detail
