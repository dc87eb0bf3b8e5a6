// A pool's workers, and the threads that it has started for them: starting, parking, retiring, affinity and stopping.
//
// Invariant: a worker that has been listed stays listed, at the same address, until the set is destroyed. So thieves
// read the list without a lock.
#pragma once

#include "runtime/thread.hpp"
#include "scheduler/pool/thread_source.hpp"

#include <mutex>
#include <span>
#include <vector>

namespace tandem::detail {

class thread_set {
 public:
  // Starts one parked thread. `limit` is how many threads the pool lets be active.
  thread_set(scheduler_core& owner, thread_source&, const cpu_budget&, unsigned limit);
  thread_set(const thread_set&) = delete;
  thread_set& operator=(const thread_set&) = delete;
  ~thread_set();

  // Wakes every thread and joins it. Later calls do nothing.
  void stop();

  std::span<worker* const> workers(std::memory_order order = acquire) const {
    return {roster_.get(), roster_size_.load(order)};  // pairs with the store in unused_worker()
  }

  // A worker for a thread that the pool did not start. Null if there are too many.
  worker* borrow_worker();
  void return_worker(worker&);
  bool any_worker_borrowed();

  // Wakes a parked thread, or else starts one if there are fewer than `most_threads`, and passes it `spare`.
  // Failing that, calls `on_failure` before any thread can park, and returns false.
  bool unpark_or_start(unsigned most_threads, std::optional<spare_place> spare, callback on_failure);
  // Starts a parked thread unless there is one. False if none can be had.
  bool keep_one_parked();
  // Parking has two steps, so that the pool can look for jobs between them. The first fails once stop() has begun.
  bool list_as_parked(worker&);
  // Returns false if the thread has been surplus for a while. It must then end, and the worker is no longer its own.
  bool sleep_until_unparked(worker&);

  thread_starter& starter() { return starter_; }

  // Applies to the threads that are started later too.
  void set_affinity(const cpu_budget&);
  // Moves the calling thread to a CPU that has no worker, if it shares its own with one. When most CPUs are busy, Linux
  // wakes a thread without looking for an idle one, and can take over 10 ms to move it there.
  void leave_shared_cpu(worker& self);

  // Held while a thread surveys the machine, in a library whose locks a fork must not copy.
  static inline std::mutex survey_mutex;

 private:
  void thread_main(worker&);
  bool start_thread(bool awake, std::optional<spare_place> spare = {});
  void start_survey();
  bool retire(worker&);
  void prepare_workers(std::size_t count);
  worker* unused_worker();

  scheduler_core& owner_;
  thread_source& source_;
  const unsigned limit_;
  thread_starter starter_;
  const std::unique_ptr<worker*[]> roster_;
  std::atomic<std::size_t> roster_size_{0};

  alignas(cache_line) std::mutex affinity_mutex_;  // held while a thread's affinity is changed, and taken first
  alignas(cache_line) std::mutex mutex_;           // guards the rest
  std::vector<std::unique_ptr<worker>> owned_;
  std::vector<worker*> parked_;
  std::vector<worker*> idle_;  // listed, but neither borrowed nor a thread's
  cpu_budget allowed_;
  relaxed_atomic<unsigned> threads_;  // a parking thread reads it without the lock
  bool stopping_ = false;
  bool abandoned_ = false;  // set before stop() unparks the threads, which publishes it
  std::optional<pthread_t> surveyor_, last_retired_;
};

}  // namespace tandem::detail
