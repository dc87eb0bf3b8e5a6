// Decides which sides may run a task.
#pragma once

#include "scheduler/needs.hpp"

namespace tandem::detail {

void choose_portable_place(engine&, task_record&, placement asked, std::span<const viewed_range>);

// Sets the task's `where` and `why`, or throws if it can run nowhere that it was asked to.
inline void choose_place(engine& scheduler, task_record& task, placement asked, std::span<const viewed_range> views) {
  task.where = placement::cpu;
  task.why = reason::asked_for;
  if (asked != placement::cpu) choose_portable_place(scheduler, task, asked, views);
}

}  // namespace tandem::detail
