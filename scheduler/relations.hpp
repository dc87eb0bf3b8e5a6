// Questions about who waits for whom. A job holds up its scope, group, parent  and successors, and what they hold up.
//
// Each walk starts at a job that cannot finish meanwhile. Nothing that it holds up can either, so all that the walk
// touches stays alive.
#pragma once

#include "scheduler/worker.hpp"

namespace tandem::detail {

// A job, or a scope or group that stands for all its tasks.
using awaited_id = const void*;

// Whether `candidate` is or holds up `awaited`, as far as a short walk can tell.
bool is_needed_by(job& candidate, awaited_id awaited);

// Whether `task` waits for `running`, the caller's own job.
bool would_wait_for(task_record& task, job& running);

// Lists a thread as asleep in a wait, for as long as it lives.
class sleeping_waiter {
 public:
  sleeping_waiter(const worker& self, awaited_id awaited);
  sleeping_waiter(const sleeping_waiter&) = delete;
  sleeping_waiter& operator=(const sleeping_waiter&) = delete;
  ~sleeping_waiter();

  // If what it awaits cannot finish before the waiter itself goes on, unlists it, so that the cycle's other members
  // sleep on, and returns true.
  bool breaks_cycle();

  // Whether any thread has gone to sleep or woken since the last call.
  bool others_have_moved();

 private:
  void unlist();

  const worker& self_;
  awaited_id awaited_;
  unsigned changes_seen_ = 0;
  sleeping_waiter* next_ = nullptr;
  sleeping_waiter** link_ = nullptr;  // what points to this; null when unlisted
};

}  // namespace tandem::detail
