#include "scheduler/pool/loop_board.hpp"

#include <algorithm>
#include <bit>

namespace tandem::detail {
namespace {

// The calling thread's latest visit. Only a thread with no job on its stack makes one.
struct latest_visit {
  loop_board::slot* to = nullptr;
  std::uint32_t openings = 0;
  bool first = false, has_missed_some = false;
  clock::time_point stays_out_until;
};
thread_local constinit latest_visit visit_of_thread;

// In worker::visiting, beside the slot's address. The leader sets it, and the visitor clears both.
constexpr std::uintptr_t counted = 1;

std::uintptr_t name_of(const loop_board::slot& visited) { return reinterpret_cast<std::uintptr_t>(&visited); }

void prefetch(const loop_board::directions& ahead, const worker& visitor) {
  if (const void* const shares = ahead.shares) {
    const std::uintptr_t own = reinterpret_cast<std::uintptr_t>(shares) + visitor.home_share * loop_board::share_bytes;
    __builtin_prefetch(reinterpret_cast<const void*>(own), 1);
  }
  prefetch_lines(ahead.body, 2 * cache_line);
  prefetch_lines(ahead.task, 4 * cache_line);
}

}  // namespace

loop_board::slot* loop_board::reserve(job& task, priority level) {
  std::uint32_t used = in_use_.load(relaxed);
  do {
    if (used == ~std::uint32_t{0}) return nullptr;
  } while (!in_use_.compare_exchange_weak(used, used | (used + 1), acquire, relaxed));  // pairs with release()
  slot& taken = slots_[static_cast<std::size_t>(std::countr_one(used))];
  taken.visits.parent = &task;
  taken.level = level;
  return &taken;
}

void loop_board::open(slot& taken, open_loop& loop, bool is_brief, const directions& ahead) {
  taken.ahead = ahead;
  taken.is_brief = is_brief;
  taken.loop.store(&loop, detail::release);  // pairs with the load in visit_chosen_loop()
  wanted(taken.level).fetch_add(one_opening + bit_of(taken), seq_cst);
}

// It does not stop at the first, so that the cache misses overlap.
bool loop_board::has_visitors(const slot& of, std::span<worker* const> everyone) {
  const auto visits = [&](const worker* each) { return (each->visiting.load(seq_cst) & ~counted) == name_of(of); };
  return std::ranges::count_if(everyone, visits) != 0;
}

void loop_board::count_visitors(slot& of, std::span<worker* const> everyone) {
  for (worker* const each : everyone) {
    std::uintptr_t seen = each->visiting.load(seq_cst);
    if (seen != name_of(of)) continue;
    of.visits.unfinished.count_up(1);
    if (!each->visiting.compare_exchange_strong(seen, seen | counted, seq_cst)) of.visits.unfinished.count_down(1);
  }
}

void loop_board::release(slot& of) {
  assert(of.loop.load(relaxed) == nullptr);
  withdraw(of);
  of.visits.unfinished.forget_sleeper();
  in_use_.fetch_and(~static_cast<std::uint32_t>(bit_of(of)), detail::release);
}

[[gnu::noinline]] job* loop_board::invite(worker& self, priority level) {
  const std::uint64_t word = wanted(level).load(relaxed);
  const auto advertised = static_cast<std::uint32_t>(word);
  if (advertised == 0) return nullptr;
  // Threads start at different slots, and so spread over the loops.
  const auto from = static_cast<int>(self.home_share % slot_count);
  slot& chosen = slots_[static_cast<unsigned>(from + std::countr_zero(std::rotr(advertised, from))) % slot_count];

  latest_visit& latest = visit_of_thread;
  const auto openings = static_cast<std::uint32_t>(word >> slot_count);
  latest.first = latest.to != &chosen || latest.openings != openings;
  if (!latest.first && clock::real_now() < latest.stays_out_until) return nullptr;
  latest.to = &chosen;
  latest.stays_out_until = {};
  latest.has_missed_some = openings - std::exchange(latest.openings, openings) > 1;
  __builtin_prefetch(&chosen);
  __builtin_prefetch(&self.visiting, 1);
  return &self.loop_visit.emplace(callback(visit_chosen_loop), nullptr);
}

std::optional<loop_board::invitation> loop_board::invitation_in(const worker& self, const job& found) {
  if (!self.is_loop_visit(found)) return std::nullopt;
  return invitation{visit_of_thread.to->is_brief, visit_of_thread.has_missed_some};
}

void loop_board::visit_chosen_loop() {
  worker& self = *this_worker;
  slot& chosen = *visit_of_thread.to;
  self.visiting.store(name_of(chosen), seq_cst);
  if (open_loop* const loop = chosen.loop.load(seq_cst)) {
    prefetch_lines(loop, 3 * cache_line);
    prefetch(chosen.ahead, self);
    job* const outer = std::exchange(self.current, &chosen.visits);
    visit_of_thread.stays_out_until = loop->visit(self, visit_of_thread.first);
    self.current = outer;
  }
  // Pairs with has_visitors() and count_visitors().
  if ((self.visiting.exchange(0, acq_rel) & counted) != 0) chosen.visits.unfinished.count_down(1);
}

}  // namespace tandem::detail
