// Running jobs on a worker.
#pragma once

#include "scheduler/worker.hpp"

namespace tandem::detail {

// Runs a job that came from a queue, then others, until none is at hand or the pool is crowded.
void run_until_dry(worker&, job& first);

// Runs one job on top of a waiter. A task must have been claimed.
void run_nested(worker&, job&);

// Runs `body` as a scope of its own, and waits for its children. Returns whether it had any.
// Throws the body's exception, or else the earliest untaken one of the children.
bool run_in_own_scope(worker&, callback body);

// The task that the calling thread is in, through any joins. Null outside.
const task_record* enclosing_task();

}  // namespace tandem::detail
