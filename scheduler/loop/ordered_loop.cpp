// Runs an ordered loop on the cores: alternately for a moment on one thread, which times the iterations, and for a
// round on all. While rounds gain nothing, as when each iteration needs the last, the one thread goes on for longer.
//
// Invariant: in a round, threads draw chunks in order and run each to its end. An iteration waits only for earlier
// ones, so the oldest can always run, however few threads come.

#include "scheduler/core/core.hpp"
#include "scheduler/loop/chunk.hpp"

#include <tandem/detail/loop/ordered_work.hpp>

#include <bit>
#include <vector>

namespace tandem::detail {

namespace {

using nanoseconds = std::chrono::duration<double, std::nano>;

class ordered_loop {
 public:
  ordered_loop(worker& leader, std::size_t count, ordered_function body)
      : leader_(leader),
        count_(count),
        body_(body),
        threads_(leader.owner.threads.limit()),
        signals_{*static_cast<task_record*>(leader.current)} {}

  void run() {
    // One of a few iterations may be long, and then must not run alone.
    if (threads_ > 1 && count_ > 1 && count_ <= std::size_t{4} * threads_) run_round(0, clock::duration::max());
    for (unsigned serial_rounds = 0; next_ != count_;) {
      const nanoseconds each = run_alone(serial_rounds != 0 ? serial_rounds * round_time_ : tuning::chunk_time);
      const nanoseconds left = each * static_cast<double>(count_ - next_);
      if (threads_ == 1 || left < tuning::serial_time_when_busy) continue;
      const auto chunk = static_cast<std::size_t>(std::max(tuning::ordered_chunk_time / each, 1.0));
      round_time_ = std::max<clock::duration>(tuning::ordered_round_time, std::chrono::duration_cast<clock::duration>(
                                                                              each * tuning::chunks_in_ordered_round));
      const bool gains = run_round(static_cast<unsigned>(std::bit_width(chunk)) - 1, round_time_) < each;
      serial_rounds = gains ? 0 : std::clamp(2 * serial_rounds, 1U, tuning::most_serial_rounds);
    }
  }

 private:
  // This and the next return the time that they took for each iteration.
  nanoseconds run_alone(clock::duration wanted) {
    const clock::time_point begun = clock::real_now();
    const std::size_t first = next_;

    for (std::size_t size = 1;;) {
      const std::size_t end = next_ + std::min(size, count_ - next_);
      run_iterations(leader_, {next_, end}, progress_of(leader_, next_, 0, nullptr));
      next_ = end;
      const clock::duration took = clock::real_now() - begun + 1ns;
      if (next_ == count_ || took >= wanted) return nanoseconds(took) / static_cast<double>(next_ - first);
      size = std::min(4 * size, grain_for(next_ - first, took));
    }
  }

  nanoseconds run_round(unsigned chunk_shift, clock::duration wanted) {
    if (slots_.empty()) slots_ = std::vector<order_progress::slot>(std::bit_ceil(std::size_t{16} * threads_));
    const clock::time_point begun = clock::real_now();
    const std::size_t first = next_, chunks = ((count_ - first - 1) >> chunk_shift) + 1;
    alignas(cache_line) std::atomic<std::size_t> drawn{0};
    const auto take_part = [&](std::size_t) {
      try {
        do {
          const std::size_t chunk = drawn.fetch_add(1, relaxed);
          if (chunk >= chunks || !run_drawn(first, chunk_shift, chunk)) return;
        } while (clock::real_now() - begun < wanted);
      } catch (...) {
        signals_.failed.store(true, relaxed);
        throw;
      }
    };
    join(leader_.owner, branch_list(std::min<std::size_t>(threads_, chunks), take_part));
    next_ = drawn >= chunks ? count_ : first + (drawn << chunk_shift);
    return nanoseconds(clock::real_now() - begun) / static_cast<double>(next_ - first);
  }

  // Returns false if the loop has stopped.
  bool run_drawn(std::size_t first, unsigned chunk_shift, std::size_t chunk) {
    worker& self = *this_worker;
    order_progress::slot& own = slots_[chunk & (slots_.size() - 1)];
    const order_progress progress = progress_of(self, first, chunk_shift, &own);
    // The slot is free once the chunk that had it before is over.
    if (chunk >= slots_.size() && !progress.await(first + ((chunk - slots_.size() + 1) << chunk_shift) - 1))
      return false;
    const std::size_t begin = first + (chunk << chunk_shift);
    const bool ran =
        run_iterations(self, {begin, begin + std::min(count_ - begin, std::size_t{1} << chunk_shift)}, progress);
    if (sleepers_.load(relaxed) != 0) futex_wake(&own);
    return ran;
  }

  order_progress progress_of(worker& self, std::size_t first, unsigned chunk_shift, order_progress::slot* own) {
    return {first, chunk_shift, slots_.size() - 1, slots_.data(), own, signals_, sleepers_, self.children};
  }

  // Returns false if the loop has stopped.
  bool run_iterations(worker& self, index_range range, const order_progress& progress) {
    auto some = [&](index_range steps) { return body_.call(body_.context, steps, progress); };
    const step_function as_steps{[](void* context, index_range steps, const loop_signals&, bool) {
                                   return (*static_cast<decltype(some)*>(context))(steps);
                                 },
                                 &some};
    while (range.begin != range.end) {
      if (signals_.must_stop()) return false;
      range.begin = run_chunk(self, as_steps, range, signals_, false).next;
      // Once the chunk's end is published, the slot may be another's.
      if (progress.own != nullptr && progress.own->reached.load(relaxed) < range.begin) progress.publish(range.begin);
    }
    return true;
  }

  worker& leader_;
  const std::size_t count_;
  const ordered_function body_;
  const unsigned threads_;
  std::size_t next_ = 0;  // all before it are over
  clock::duration round_time_ = tuning::ordered_round_time;
  std::vector<order_progress::slot> slots_;
  alignas(cache_line) loop_signals signals_;
  std::atomic<unsigned> sleepers_{0};
};

}  // namespace

// A sleeper may miss its wake-up, which only delays it.
bool order_progress::await_slowly(const slot& theirs, std::size_t j) const {
  const clock::time_point begun = clock::real_now();
  std::optional<pool::blocked> lending;
  for (unsigned turn = 1;; ++turn) {
    const std::size_t reached = theirs.reached.load(acquire);
    if (reached > j) return true;
    cpu_relax();
    if (!lending && (turn % 64 != 0 || clock::real_now() - begun < tuning::ordered_spin_time)) continue;
    if (loop.must_stop()) return false;
    if (!lending) lending.emplace(this_worker->owner.threads, *this_worker);
    sleepers.fetch_add(1, relaxed);
    futex_wait(&theirs, static_cast<std::uint32_t>(reached), tuning::ordered_nap);
    sleepers.fetch_sub(1, relaxed);
  }
}

void check_room_for_results(std::size_t iterations, std::size_t results) {
  if (results == iterations) return;
  throw error("an ordered loop has " + std::to_string(iterations) + " iterations, but the argument for its " +
              "tandem::earlier has " + std::to_string(results) + " elements; give it one for each result");
}

// A device marks all the results as unset before any iteration starts.
void check_results_apart(const task_accesses& declared, const void* results) {
  const std::span<const viewed_range> views = declared.views.all();
  const auto own = std::ranges::find_if(views, [&](const viewed_range& each) {
    return each.begin == reinterpret_cast<std::uintptr_t>(results) && each.mode == access::write;
  });
  if (own == views.end() || std::ranges::count_if(views, [&](byte_range each) { return own->overlaps(each); }) == 1)
    return;
  throw error("the results of an ordered loop overlap another of its arguments; give them a range of their own");
}

void run_in_order(std::size_t count, ordered_function body) { ordered_loop(*this_worker, count, body).run(); }

}  // namespace tandem::detail
