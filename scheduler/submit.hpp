// Entering tasks into scopes. submit() itself is declared in tandem/detail/engine.hpp.
#pragma once

#include "scheduler/scope.hpp"

#include <tandem/task.hpp>

namespace tandem::detail {

// The scope that the calling thread's submissions go to, or null for a task that has made none yet.
scope* current_scope(engine&);

// Appends the unfinished tasks that view some byte of `range`, or come after all that do.
void collect_users(scope&, byte_range range, std::vector<weak_task>& users);

// Runs a task of the runtime's own on a core after `earlier`, whether or not they succeed.
handle submit_chore(engine&, task_record&, std::span<const weak_task> earlier);

// Waits for the tasks, and takes none of their errors.
void await_all(engine&, std::span<const weak_task>);

// Submits a child that has no views and whose place is already set.
void submit_child(engine&, task_record&, std::span<const weak_task> earlier = {});

}  // namespace tandem::detail
