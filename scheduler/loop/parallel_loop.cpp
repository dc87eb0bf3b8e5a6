#include "scheduler/loop/parallel_loop.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/observed_span.hpp"
#include "scheduler/core/wait.hpp"
#include "scheduler/pool/spin_wait.hpp"
#include "scheduler/task/extras.hpp"

#include <cmath>

namespace tandem::detail {
namespace {

// Long ranges are cut at round indices, so that two threads seldom write one cache line.
std::size_t round_if_long(std::size_t steps) { return steps >= 1024 ? steps & ~std::size_t{63} : steps; }

}  // namespace

parallel_loop::parallel_loop(worker& leader, loop_signals& signals, step_function body, index_range steps,
                             std::size_t even, std::size_t grain)
    : threads_(leader.owner.threads),
      signals_(signals),
      body_(body),
      first_grain_(std::max<std::size_t>(grain, 1)),
      end_(steps.end),
      leader_(leader),
      level_(urgency_of(signals.task)) {
  const std::size_t to_share = even > steps.begin ? even - steps.begin : steps.size();
  const std::size_t count = std::min<std::size_t>(threads_.places(), to_share);
  const std::size_t each = to_share / count;
  polled_ = grain == 0 ? each <= tuning::longest_polled_share : grain <= tuning::costly_grain;
  is_brief_ = grain > 1 && take_less_than(tuning::brief_share_time, each, grain);
  guided_ = count > 1 && !is_brief_ &&
            (grain <= tuning::guided_grain || !take_less_than(tuning::guided_share_time, each, grain));
  if (grain != 0) {
    const double expected = 1.25 * static_cast<double>(each) / static_cast<double>(grain) * (tuning::chunk_time / 1ns);
    stealing_begins_ += std::llround(std::min<double>(expected, tuning::longest_without_stealing / 1ns)) * 1ns;
    small_rest_ = std::min(each / 3, 2 * grain);
  }

  // Stealing the small steps at the end of a brief loop would take longer than running them.
  if (is_brief_) shared_end_ = steps.begin + to_share;

  loop_share* const first =
      count <= shares_in_place ? reinterpret_cast<loop_share*>(storage_) : std::allocator<loop_share>().allocate(count);
  for (const loop_share& share : std::span(first, count)) __builtin_prefetch(&share, 1);
  const share_layout layout({steps.begin, steps.begin + to_share}, count);
  for (std::size_t i = 0; i < count; ++i)
    std::construct_at(first + i, index_range{layout[i].begin, i + 1 < count ? layout[i].end : shared_end_});
  shares_ = {first, count};
}

parallel_loop::~parallel_loop() {
  if (shares_.size() > shares_in_place) std::allocator<loop_share>().deallocate(shares_.data(), shares_.size());
}

std::size_t parallel_loop::run() {
  member me{leader_, first_grain_, begun_, stealing_begins_};
  const std::size_t first_share = shares_.front().size();
  const bool finds_sleepers = task_.costs() != nullptr && threads_.counts(relaxed).active < threads_.places();
  do {
    abandoned_.store(false, relaxed);
    signals_.starved.store(false, relaxed);
    own_first_share(me, true);
    open();
    do {
      lead(me);
    } while (!await_visitors());
  } while (abandoned_.load(relaxed) && !error_);
  if (error_) std::rethrow_exception(error_);
  if (finds_sleepers && me.steps_run != 0) note_waking(me, first_share);

  std::size_t grain = me.steps_run != 0 ? grain_for(me.steps_run, me.busy, me.chunks_run) : first_grain_;
  // One long chunk may only have lost its core. It counts if it held up the loop.
  if (longest_chunk_ != 0s && 4 * longest_chunk_ > clock::real_now() - begun_) {
    grain = std::min(grain, longest_chunks_grain_);
  }
  return std::min(grain, costliest_grain_);
}

// Tells the cost model what the loop took beyond one share at the leader's rate. While loops run on a GPU the threads
// sleep, so by the whole time they would never come back.
void parallel_loop::note_waking(const member& me, std::size_t share) const {
  const double part = static_cast<double>(share) / static_cast<double>(me.steps_run);
  const auto awake =
      std::chrono::duration_cast<clock::duration>(me.busy * part) + tuning::serial_time(threads_.places()) / 2;
  const clock::duration beyond = clock::real_now() - begun_ - awake;
  leader_.time_spent_waking = std::clamp<clock::duration>(beyond, 0s, tuning::longest_waking);
}

void parallel_loop::lead(member& me) {
  if (run_share(me) && !see_shares_through(me)) run_others_steps(me);
  if (me.share != nullptr) std::exchange(me.share, nullptr)->disown();
}

// Until stealing begins, the leader runs the shares that nobody has come for. Returns true if all are done by then.
bool parallel_loop::see_shares_through(member& me) {
  loop_board::slot* const slot = slot_.load(relaxed);
  if (slot == nullptr || may_steal(me, me.now)) return false;
  for (const loop_share& each : shares_) {
    while (each.size() != 0) {
      const clock::time_point now = clock::real_now();
      if (may_steal(me, now) || signals_.failed.load(relaxed)) return false;
      if (now - begun_ >= tuning::share_reserved_time && !each.is_owned() && own_a_share(me, true)) {
        if (!run_share(me)) return false;
      } else {
        cpu_relax();
      }
    }
  }
  threads_.loops.withdraw(*slot);
  __builtin_prefetch(slot, 1);  // for closing it
  while (has_visitors(*slot)) {
    if (clock::real_now() >= stealing_begins_) return false;
    cpu_relax();
  }
  return true;
}

// Closes the loop once its visitors have left. Returns false instead if one of them has steps to spare.
bool parallel_loop::await_visitors() {
  loop_board::slot* const slot = slot_.load(relaxed);
  if (slot == nullptr) return true;
  spin_wait spin(tuning::wait_spin_time, threads_.single_cpu());
  while (has_visitors(*slot)) {
    if (!signals_.is_starved() && !signals_.failed.load(relaxed)) return false;
    if (!spin.pause()) sleep_for_visitors(*slot);
  }
  loop_board::close(*slot);
  if (has_visitors(*slot)) sleep_for_visitors(*slot);
  threads_.loops.release(*slot);
  slot_.store(nullptr, relaxed);
  return true;
}

bool parallel_loop::has_visitors(const loop_board::slot& slot) const {
  return loop_board::has_visitors(slot, threads_.workers(seq_cst));
}

// Waits for the present ones. It spins at first, as any wait does.
void parallel_loop::sleep_for_visitors(loop_board::slot& slot) {
  loop_board::count_visitors(slot, threads_.workers(seq_cst));
  await(leader_, slot.visits);
}

clock::time_point parallel_loop::visit(worker& self, bool first) noexcept {
  // The leader's core has all of these, and they can travel together.
  __builtin_prefetch(&shares_[self.home_share % shares_.size()], 1);
  prefetch_lines(&signals_, sizeof signals_);
  prefetch_lines(body_.context, cache_line);
  prefetch_lines(&task_, sizeof task_);
  prefetch_lines(payload_, payload_bytes_);
  observed_span traced(span_kind::part, &self.owner, &task_);
  member me{self, first_grain_, clock::real_now(), stealing_begins_};
  own_first_share(me, first);
  // A thread that comes so late was asleep, and so are others.
  if (first && me.share != nullptr && me.now - begun_ > tuning::late_visit) threads_.source().add_searchers(2);
  if (run_share(me) && may_steal(me, me.now)) run_others_steps(me);
  if (me.chunks_run == 0) traced.discard();
  if (me.share == nullptr) return me.steals_from;
  const bool leaves_steps = me.share->size() != 0 && !signals_.failed.load(relaxed);
  me.share->disown();
  if (leaves_steps) {
    abandoned_.store(true, relaxed);
    advertise();
  }
  return me.steals_from;
}

// Stolen steps take their data to another core, which makes their owner late again in the next loop over that data. So
// owners that are nearly done get as long again.
bool parallel_loop::may_steal(member& me, clock::time_point now) const {
  if (now < me.steals_from) return false;
  const clock::time_point later = stealing_begins_ + (stealing_begins_ - begun_);
  const auto is_small = [&](const loop_share& each) { return each.size() <= small_rest_; };
  if (small_rest_ == 0 || now >= later || !std::ranges::all_of(shares_, is_small)) return true;
  me.steals_from = later;
  return false;
}

void parallel_loop::own_first_share(member& me, bool first) {
  loop_share& home = shares_[me.self.home_share % shares_.size()];
  if (home.try_to_own()) {
    me.share = &home;
    if (home.size() != 0) return;
  }
  if (first && own_a_share(me, true) && shares_.size() == threads_.places()) {
    me.self.home_share = static_cast<unsigned>(me.share - shares_.data());
  }
}

// Swaps the thread's share, which is empty, for one that has no owner.
bool parallel_loop::own_a_share(member& me, bool with_steps) {
  std::size_t at = me.self.home_share % shares_.size();
  for (std::size_t tried = 0; tried < shares_.size(); ++tried) {
    if (++at == shares_.size()) at = 0;
    loop_share& candidate = shares_[at];
    if (candidate.is_owned() || (with_steps && candidate.size() == 0) || !candidate.try_to_own()) continue;
    if (me.share != nullptr) me.share->disown();
    me.share = &candidate;
    return true;
  }
  return false;
}

bool parallel_loop::run_share(member& me) {
  while (me.share != nullptr && me.share->size() != 0) {
    if (!may_go_on(me)) return false;
    const index_range chunk = me.share->take_front([&](index_range left) { return chunk_size(me, left); });
    if (chunk.size() == 0) break;
    if (signals_.is_starved() && me.share->size() != 0) advertise();
    run_and_time(me, chunk, polled_);
  }
  return true;
}

bool parallel_loop::run_others_steps(member& me) {
  while (may_go_on(me)) {
    loop_share* largest = nullptr;
    std::size_t most = 0;
    for (loop_share& each : shares_) {
      if (const std::size_t size = each.size(); size > most) {
        most = size;
        largest = &each;
      }
    }
    if (largest == nullptr) {
      mark_starved();
      return true;
    }
    if (!own_a_share(me, true)) {
      if (me.share == nullptr && !own_a_share(me, false)) {
        // There are more threads than shares, since some are blocked in their steps.
        const index_range chunk = largest->take_back_half(me.grain);
        if (chunk.size() != 0) run_and_time(me, chunk, false);
        continue;
      }
      if (me.share->size() == 0) me.share->refill(largest->take_back_half(SIZE_MAX));
      me.grain = std::min(me.grain, first_grain_);  // the stolen steps may be the costly ones
    }
    if (!run_share(me)) return false;
  }
  return false;
}

bool parallel_loop::may_go_on(member& me) {
  if (signals_.failed.load(relaxed)) {
    mark_starved();
    return false;
  }
  if (&me.self != &leader_) return !threads_.has_job_above(level_) && !threads_.oversubscribed();
  if (slot_.load(relaxed) == nullptr) open();
  if (threads_.has_job_above(level_)) [[unlikely]]
    make_way(me.self);
  return true;
}

// The leader cannot leave, so when no visitor can do that for it, it lends its place to a spare thread for a while.
void parallel_loop::make_way(worker& self) {
  const loop_board::slot* const slot = slot_.load(relaxed);
  if (!threads_.saturated() || (slot != nullptr && has_visitors(*slot))) return;
  const pool::blocked inactive(threads_, self);
  for (unsigned naps = 0; naps < tuning::most_leader_naps && threads_.has_job_above(level_); ++naps) {
    std::this_thread::sleep_for(tuning::leader_nap);
  }
}

std::size_t parallel_loop::chunk_size(const member& me, index_range left) const {
  // Half stays for thieves, unless that is too little to be worth stealing.
  const std::size_t too_little = me.grain / (is_brief_ ? 2 : 8);
  std::size_t size = left.size() <= too_little ? left.size() : round_if_long(std::min(me.grain, left.size() / 2));
  if (guided_) size = std::min(size, (end_ - left.begin) / (2 * shares_.size()));
  return std::max<std::size_t>(size, 1);
}

void parallel_loop::run_and_time(member& me, index_range chunk, bool polled) noexcept {
  try {
    if (signals_.must_stop()) return;
    const clock::time_point begun = clock::real_now();
    const bool takes_rest = chunk.end == shared_end_ && shared_end_ != end_;
    const auto [reached, had_children] =
        run_chunk(me.self, body_, {chunk.begin, takes_rest ? end_ : chunk.end}, signals_, polled && !takes_rest);
    const std::size_t next = std::min(reached, chunk.end);
    me.now = clock::real_now();
    note_time(me, next - chunk.begin, me.now - begun);
    if (had_children) {
      me.grain = 1;
      const std::lock_guard guard(lock_);
      costliest_grain_ = 1;
    }
    if (next != chunk.end) {
      me.share->put_back({next, chunk.end});
      me.grain = 1;
    }
  } catch (...) {
    fail(chunk.begin, std::current_exception());
  }
}

void parallel_loop::note_time(member& me, std::size_t steps, clock::duration took) {
  me.steps_run += steps;
  me.chunks_run += 1;
  me.busy += took;
  const std::size_t measured = grain_for(steps, took);
  // Early steps may be the cheap ones, so the grain grows only so fast.
  me.grain = std::min(measured, std::max(me.grain, 8 * steps));

  // Two costly chunks in a row are no accident.
  const bool costly = took > tuning::chunk_time / 8 && measured <= tuning::costly_grain;
  const std::size_t before = std::exchange(me.costly_grain, costly ? measured : 0);
  const std::size_t confirmed = costly && before != 0 ? std::max(before, measured) : SIZE_MAX;
  const bool is_costliest = confirmed < me.reported_grain / 2;
  const bool is_longest = took > 2 * std::max<clock::duration>(tuning::chunk_time, me.reported_time);
  if (!is_costliest && !is_longest) return;
  if (is_costliest) me.reported_grain = confirmed;
  if (is_longest) me.reported_time = took;
  const std::lock_guard guard(lock_);
  costliest_grain_ = std::min(costliest_grain_, confirmed);
  if (is_longest && took > longest_chunk_) {
    longest_chunk_ = took;
    longest_chunks_grain_ = measured;
  }
}

void parallel_loop::fail(std::size_t step, std::exception_ptr cause) noexcept {
  signals_.failed.store(true, relaxed);
  const std::lock_guard guard(lock_);
  if (error_ && failed_step_ < step) return;
  error_.swap(cause);
  failed_step_ = step;
}

// On a full board the leader goes on alone, and tries again before each chunk.
void parallel_loop::open() {
  loop_board::slot* const slot = threads_.loops.reserve(signals_.task, level_);
  slot_.store(slot, relaxed);
  static_assert(sizeof(loop_share) == loop_board::share_bytes);
  const void* const shares = shares_.size() == threads_.places() ? shares_.data() : nullptr;
  if (slot != nullptr) threads_.loops.open(*slot, *this, is_brief_, {&task_, body_.context, shares});
  threads_.notify_work();
}

void parallel_loop::advertise() {
  signals_.starved.store(false, seq_cst);
  if (loop_board::slot* const slot = slot_.load(relaxed)) threads_.loops.advertise(*slot);
  threads_.notify_work();
}

void parallel_loop::mark_starved() {
  if (loop_board::slot* const slot = slot_.load(relaxed)) threads_.loops.withdraw(*slot);
  if (!signals_.starved.load(seq_cst)) signals_.starved.store(true, seq_cst);
}

}  // namespace tandem::detail
