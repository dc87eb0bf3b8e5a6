// Waiting. A waiter inside a task runs what it awaits, with its descendants and prerequisites, and nothing else.
// When there is none of that to run it polls the device for a moment, then sleeps while a spare thread takes its place.
#pragma once

#include "scheduler/core/wait_graph.hpp"

namespace tandem::detail {

class group_state;

void await(worker& self, branch& forked);

// Until the count is down to `floor`.
void await(scheduler_core&, latch& unfinished, std::uint32_t floor, awaited_id);

// Returns false if `patience` runs out first. Throws if the wait is part of a cycle.
bool await(group_state&, clock::duration patience);

// For the innermost scope on the caller's stack, if it has any children.
void await_children(worker& self);

// For code that has learnt that a task has finished, and may now touch what that wrote.
void note_end_of_wait();

// How often the calling thread has waited for a task, or asked after one, that had not finished.
inline thread_local constinit unsigned waits_of_thread = 0;

// For a join or a task that finds no stack to run on.
error nested_too_deeply();

}  // namespace tandem::detail
