// A loop that is open to every thread of the pool.
//
// It starts with an equal share for each thread, and a thread begins with the share that it had last time, whose data
// its cache may still hold. If the loop is not over by the time that it should be, threads go on to shares that nobody
// owns, and then steal half of the largest.
//
// Invariant: a step that has not run is in a share, or is held by a thread inside the loop. A visitor that leaves steps
// in its share sets `abandoned_` first. So the loop is over once the leader has seen every share empty, the visitors
// have left, and that flag is clear.
//
// A thread that finds nothing withdraws the loop from the board and then sets `starved`. One that has steps to spare
// clears `starved` and then advertises the loop. In those orders, a withdrawn loop always ends up marked as starved.
#pragma once

#include "scheduler/loop/chunk.hpp"
#include "scheduler/loop/share.hpp"
#include "scheduler/pool/pool.hpp"

#include <span>

namespace tandem::detail {

class parallel_loop final : open_loop {
 public:
  // `even` is as for run_steps(). `grain` is what is known so far.
  parallel_loop(worker& leader, loop_signals&, step_function, index_range steps, std::size_t even, std::size_t grain);
  parallel_loop(const parallel_loop&) = delete;
  parallel_loop& operator=(const parallel_loop&) = delete;
  ~parallel_loop();

  // Returns when every step has run, with the grain for the next loop of this kind. Throws the error of the earliest
  // chunk that failed.
  std::size_t run();

 private:
  // One thread's stay in the loop.
  struct member {
    worker& self;
    std::size_t grain;
    clock::time_point now, steals_from;
    loop_share* share = nullptr;
    std::size_t costly_grain = 0;           // of its last chunk, if that had costly steps
    std::size_t reported_grain = SIZE_MAX;  // what it has passed on to the loop, so that it seldom takes the lock
    clock::duration reported_time{};
    std::size_t steps_run = 0;
    unsigned chunks_run = 0;
    clock::duration busy{};
  };

  clock::time_point visit(worker&, bool first) noexcept override;
  void note_waking(const member&, std::size_t share) const;
  void lead(member&);
  bool see_shares_through(member&);
  bool await_visitors();
  bool has_visitors(const loop_board::slot&) const;
  void sleep_for_visitors(loop_board::slot&);

  // These return false if the thread has to leave the loop.
  bool run_share(member&);
  bool run_others_steps(member&);
  bool may_go_on(member&);

  bool may_steal(member&, clock::time_point now) const;

  void own_first_share(member&, bool first);
  bool own_a_share(member&, bool with_steps);
  std::size_t chunk_size(const member&, index_range left) const;
  void run_and_time(member&, index_range chunk, bool polled) noexcept;
  void note_time(member&, std::size_t steps, clock::duration took);
  void fail(std::size_t step, std::exception_ptr) noexcept;

  void open();
  void advertise();
  void mark_starved();
  void make_way(worker&);

  static constexpr std::size_t shares_in_place = 32;

  // Every visitor reads these.
  pool& threads_;
  loop_signals& signals_;
  task_record& task_ = signals_.task;
  const void* const payload_ = task_.payload();
  const std::size_t payload_bytes_ = std::min<std::size_t>(task_.kind->size, 8 * cache_line);  // that are prefetched
  const step_function body_;
  std::span<loop_share> shares_;
  const std::size_t first_grain_, end_;
  std::size_t shared_end_ = end_;  // the steps from here on go with the one before
  const clock::time_point begun_ = clock::real_now();
  clock::time_point stealing_begins_ = begun_ + tuning::share_reserved_time;
  std::size_t small_rest_ = 0;  // of a share, in steps
  worker& leader_;
  std::atomic<loop_board::slot*> slot_{nullptr};  // written by the leader while it has no visitors
  const priority level_;
  bool polled_, guided_, is_brief_;

  alignas(cache_line) std::atomic<bool> abandoned_{false};
  spin_lock lock_;  // guards the rest, until the visitors have left
  std::exception_ptr error_;
  std::size_t failed_step_ = 0;
  std::size_t costliest_grain_ = SIZE_MAX;
  clock::duration longest_chunk_{};
  std::size_t longest_chunks_grain_ = 0;

  alignas(loop_share) std::byte storage_[shares_in_place * sizeof(loop_share)];
};

}  // namespace tandem::detail
