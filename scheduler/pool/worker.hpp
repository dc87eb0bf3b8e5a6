// What the scheduler keeps for one thread that runs jobs: a pool thread, or an application's thread inside join().
#pragma once

#include "scheduler/pool/deque.hpp"
#include "scheduler/task/latch.hpp"
#include "scheduler/task/record.hpp"

#include <pthread.h>

#include <optional>

namespace tandem::detail {

class child_scope;
class pool;
class thread_set;
struct join_site;
struct worker;

// The half of a join that others may steal. It lives on the stack of the thread that forked it.
struct branch : job {
  branch(callback work, job* under) : job{nullptr}, body(work), parent(under) {}

  callback body;
  job* parent;
  join_site* site = nullptr;  // set only in the frame of one
  latch unfinished{1};
  std::atomic<worker*> runner{nullptr};
  std::exception_ptr error;
};

// A job that is suspended in a wait, lower on this thread's stack.
struct suspended_job {
  job* waiter;
  const suspended_job* below;
};

// The job that a thread is in. That thread uses it as a plain pointer. Others may only compare what glimpse() returns.
class current_job {
 public:
  current_job(job* at = nullptr) : at_(at) {}
  current_job& operator=(job* next) {
    std::atomic_ref(at_).store(next, relaxed);
    return *this;
  }
  operator job*() const { return at_; }
  explicit operator task_record*() const { return static_cast<task_record*>(at_); }

  const job* glimpse() const { return __atomic_load_n(&at_, __ATOMIC_RELAXED); }

 private:
  job* at_;
};

// Where a spare thread runs, if the pool's threads come from another scheduler's arena.
enum class spare_place : std::uint8_t { in_arena, outside_arena };

struct worker {
  worker(scheduler_core& of, thread_set& in, unsigned number) : owner(of), home_share(number), home(in) {}

  bool stack_is_deep() const { return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) < stack_floor; }
  bool is_loop_visit(const job& found) const { return loop_visit && &found == &*loop_visit; }
  // Writes only a change, since thieves read it.
  int note_cpu() {
    const int here = sched_getcpu();
    if (cpu.load(relaxed) != here) cpu.store(here, relaxed);
    return here;
  }

  job_deque jobs;

  // The thread's own.
  alignas(cache_line) scheduler_core& owner;
  current_job current;
  child_scope* children = nullptr;  // of the innermost task, branch or chunk; made by its first submission
  const suspended_job* suspended = nullptr;
  std::uintptr_t stack_floor = 0;
  unsigned next_victim = 0;
  unsigned waits = 0;         // how many jobs are suspended
  unsigned blocks = 0;        // nested pool::blocked guards: a pipeline's source may wait inside one
  bool is_displaced = false;  // its last search ended because the pool had too many threads
  single_writer_counter tasks_run, tasks_finished, steals;
  std::array<relaxed_atomic<const job*>, 8> outermost_waiters;  // of the suspended jobs, for stall reports to glimpse
  clock::duration slice_ends{};                                 // of its time slice in an arena, and otherwise 0
  unsigned home_share;                                          // which part of a loop it takes first
  clock::duration time_spent_waking{};                          // other threads, for the loop that it is timing
  std::optional<branch> loop_visit;                             // the job under which it visits a loop
  std::uint64_t seen_in_slot = 0;                               // the task that it last saw in the waiter_slot
  clock::time_point seen_since;

  alignas(cache_line) std::atomic<std::uintptr_t> visiting{0};  // see loop_board.hpp
  std::atomic<bool> visits_as_searcher{false};                  // see pool.hpp

  // Written rarely, and read by others.
  static constexpr int asleep = -1;
  alignas(cache_line) std::atomic<int> cpu{asleep};
  std::atomic<worker*> waiting_for{nullptr};  // the runner of the branch that this thread awaits
  std::atomic<std::uint32_t> unparked{0};     // set by whoever wakes it
  std::optional<spare_place> spare;           // likewise, before `unparked`
  bool awaits_slot = false;                   // read only after thread_source::close()
  std::optional<pthread_t> thread;
  thread_set& home;
};

inline thread_local constinit worker* this_worker = nullptr;

// A guard under which the calling thread submits and waits as if from outside, not as part of the job on its stack.
class detach_task_context {
 public:
  detach_task_context() {
    if (self_ == nullptr) return;
    current_ = std::exchange(self_->current, nullptr);
    children_ = std::exchange(self_->children, nullptr);
  }
  detach_task_context(const detach_task_context&) = delete;
  detach_task_context& operator=(const detach_task_context&) = delete;
  ~detach_task_context() {
    if (self_ == nullptr) return;
    self_->current = current_;
    self_->children = children_;
  }

 private:
  worker* const self_ = this_worker;
  job* current_ = nullptr;
  child_scope* children_ = nullptr;
};

// The calling thread's worker, if it belongs to `scheduler`.
inline worker* worker_in(const scheduler_core& scheduler) {
  worker* const self = this_worker;
  return self != nullptr && &self->owner == &scheduler ? self : nullptr;
}

}  // namespace tandem::detail
