// A work-stealing thread pool. job_queues holds the shared jobs, thread_set the threads, and a thread_source decides
// which thread runs next. This class has the search for jobs and the sleep protocol.
//
// A thread is *active* while it runs jobs or is *searching* for one. The pool has `limit` *places* for active threads.
// A thread that blocks in a wait stops being active, so that a *spare* thread can take its place. It becomes active
// again without asking. The pool is then *oversubscribed*, until some thread leaves after its current job.
//
// Invariant: while a job is queued and fewer than `limit` threads are active, some thread is searching or about to.
//  1. The pool comes to have a free place and no searcher only when a thread stops searching or being active.
//  2. That thread calls watch(), which sets `needs_searcher_` and then looks at every queue.
//  3. A producer queues its job and then reads `needs_searcher_`, in notify_work().
//  4. Both orders are sequentially consistent, so one of the two threads sees the other's write.
//  5. Whoever clears `needs_searcher_` wakes a searcher, which calls watch() when it stops searching.
// A join skips the ordering: if nobody notices its branch, it runs the branch itself.
//
// Threads that all changed the counts to visit a short loop would take turns at one word for microseconds. So while no
// place is free they still count as searching, and say so in worker::visits_as_searcher. A visitor sets that and then
// reads the counts. A thread that frees a place changes the counts and then reads those flags. Whoever clears a flag
// before the visit ends counts that searcher out, and then sees to step 2.
//
// A source that cannot promise a searcher has an invariant of its own, as in arena/arena_adapter.hpp.
#pragma once

#include "runtime/floating_point.hpp"
#include "scheduler/pool/job_queues.hpp"
#include "scheduler/pool/pool_client.hpp"
#include "scheduler/pool/thread_set.hpp"

#include <cassert>
#include <mutex>
#include <thread>

namespace tandem::detail {

class pool : public job_queues {
 public:
  // 0 threads means one for each CPU of the budget. Without `make_source`, the pool runs jobs on its own threads.
  pool(scheduler_core& owner, pool_client&, unsigned threads, const thread_source::factory& make_source);
  pool(const pool&) = delete;
  pool& operator=(const pool&) = delete;
  ~pool();

  // Call when no job is left.
  void stop();

  unsigned limit() const { return limit_; }
  bool fills_cpus() const { return limit_ >= budget_.cpus(); }
  bool single_cpu() const { return budget_.cpus() == 1; }

  const cpu_budget& budget() const { return budget_; }
  thread_source& source() const { return *source_; }
  // For every other thread of the runtime too.
  thread_starter& starter() { return members_.starter(); }

  // Keeps the threads off these CPUs and no others. A place that loses its CPU is counted as active, but one
  // place always remains.
  void keep_off(std::span<const unsigned> cpus);
  unsigned places() const { return limit_ - places_lost_.load(relaxed); }

  // Call after queueing a job.
  void notify_work() {
    if (needs_searcher_.load(seq_cst)) [[unlikely]]
      wake_if_needed();
  }

  // Queues a loop from outside where its submitter can take it back. Fails if other jobs should go before it.
  bool keep_for_waiter(task_record& loop);

  // A job from the shared queues, with some more put on the worker's deque. Null if there seems to be none.
  job* take_shared(worker&);
  // Whether the caller, between two jobs, should give up its place.
  bool oversubscribed() { return maybe_oversubscribed_.load(relaxed) && source_->must_leave(); }
  // Whether every core has something to do, other than visit a brief loop.
  bool saturated() const;

  // A guard around a worker's sleep. The worker gives up its place, and its jobs go to the front of `for_cores`.
  // If it is `patient`, the source may keep it waiting a little afterwards, for the spare thread to leave.
  class blocked {
   public:
    blocked(pool& threads, worker& self, bool patient = false) : threads_(threads), self_(self), patient_(patient) {
      if (self_.blocks++ == 0) deep_ = threads_.block(self);
    }
    blocked(const blocked&) = delete;
    blocked& operator=(const blocked&) = delete;
    ~blocked() {
      assert(self_.blocks != 0);
      if (--self_.blocks == 0) threads_.unblock(self_, patient_, deep_);
    }

   private:
    pool& threads_;
    worker& self_;
    bool patient_;
    bool deep_ = false;
  };
  // For a wait that has lasted: starts a spare thread even past the eager limit. False if none can be had and none
  // runs.
  bool ensure_progress();

  // For a worker whose stack is deep: whether there is a fresh one for its nested jobs to go on in.
  bool has_fresh_stack();

  // For an application's thread inside join().
  worker& admit_external_worker();
  bool has_callers_floating_point_mode() const { return floating_point_mode() == floating_point_mode_; }
  // For one that waits for a loop. Null if the pool is saturated.
  worker* admit_if_room(std::size_t stack_budget);
  void dismiss_external_worker(worker&);

  std::span<worker* const> workers(std::memory_order order = acquire) const { return members_.workers(order); }

  // The rest is for thread sources.

  struct thread_counts {
    unsigned active, searching;
  };
  // What a thread adds to the counts, which share a word. A searcher is active too.
  static constexpr std::uint64_t one_searching = 1, one_active = std::uint64_t{1} << 32;
  static constexpr std::uint64_t one_searcher = one_active + one_searching;

  thread_counts counts(std::memory_order order) const { return unpack(state_.load(order)); }
  // Adds `thread` to the counts if `allows(counts)`, in one atomic step.
  template <class Allows>
  bool count_in_if(std::uint64_t thread, Allows allows) {
    for (std::uint64_t state = state_.load(seq_cst); allows(unpack(state));) {
      if (state_.compare_exchange_weak(state, state + thread, seq_cst)) return true;
    }
    return false;
  }
  // The caller calls watch() afterwards.
  void count_out(std::uint64_t thread) { state_.fetch_sub(thread, seq_cst); }
  // For a searcher that was counted in, but for which there is no thread.
  void cancel_searcher();
  // Gives up the worker's jobs and its place.
  void become_inactive(worker&);
  // Requests a searcher if a job is queued, a place is free and nobody searches.
  void watch() { watch(state_.load(seq_cst)); }

  // Records the calling thread's CPU, and how much of its stack nested jobs may use, if it has that much.
  static void enter_thread(worker&, std::size_t stack_budget);
  // Runs jobs until a search fails. The caller counts as a searcher before and after.
  void run_jobs(worker&, std::size_t stack_budget);
  // Counts a searcher out, and sleeps until it has been counted in again. Returns false if the thread must end.
  // A displaced searcher stays if another has left meanwhile.
  bool park(worker&);

  bool recheck_oversubscription();
  bool any_job_queued();
  bool any_thread_active() const { return active(state_.load(relaxed)) > places_lost_.load(relaxed); }

  // Places beyond the limit, which a source adds to get a stalled pool going.
  unsigned extra_places(std::memory_order order) const { return extra_places_.load(order); }
  void add_extra_place() { extra_places_.fetch_add(1, seq_cst); }
  void remove_extra_place() { extra_places_.fetch_sub(1, seq_cst); }

  thread_set& members() { return members_; }

 private:
  static unsigned searching(std::uint64_t state) { return static_cast<unsigned>(state % one_active); }
  static unsigned active(std::uint64_t state) { return static_cast<unsigned>(state / one_active); }
  static thread_counts unpack(std::uint64_t state) { return {active(state), searching(state)}; }

  job* search(worker&, clock::duration patience);
  job* await_next_loop(worker&, clock::time_point searched_at);
  bool any_deque_has_jobs() const;
  job* steal_nearest(worker&);
  bool try_visit_as_searcher(worker&, job& found);
  // Call after freeing a place, and before watch(). Returns the counts.
  std::uint64_t count_out_visitors();
  void give_up_jobs(worker&);
  // Returns whether the worker now counts in `deep_threads_`.
  bool block(worker&);
  void unblock(worker&, bool patient, bool deep);
  void become_active();
  void watch(std::uint64_t state);
  void wake_if_needed();

  pool_client& client_;
  const cpu_budget budget_;
  const unsigned limit_;
  const std::uint64_t floating_point_mode_ = floating_point_mode();  // as thread_starter gives it to the threads
  const std::shared_ptr<thread_source> source_;
  std::atomic<unsigned> places_lost_{0};  // written under keep_off_mutex_
  std::mutex keep_off_mutex_;
  std::atomic<unsigned> deep_threads_{0};    // the pool's own that are blocked with a deep stack
  std::atomic<unsigned> stack_refusals_{0};  // since there was no such thread

  alignas(cache_line) std::atomic<bool> needs_searcher_{true};
  std::atomic<bool> maybe_oversubscribed_;  // never cleared if the source has time slices
  std::atomic<unsigned> extra_places_{0};

  alignas(2 * cache_line) std::atomic<std::uint64_t> state_{0};  // the thread_counts

  alignas(2 * cache_line) spin_lock leaving_;  // held by a displaced searcher until it is counted out
  thread_set members_;
};

}  // namespace tandem::detail
