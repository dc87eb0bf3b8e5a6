// How an idle thread of the pool finds a job.
#include "runtime/topology.hpp"
#include "scheduler/pool/pool.hpp"
#include "scheduler/pool/spin_wait.hpp"
#include "scheduler/pool/tuning.hpp"

#include <algorithm>
#include <array>

namespace tandem::detail {

namespace {

// Lets one idle worker poll the device, so that it runs what the device releases without handing it to another core.
class idle_polling {
 public:
  explicit idle_polling(pool_client& client) : client_(client), active_(client.begin_idle_polling()) {}
  idle_polling(const idle_polling&) = delete;
  idle_polling& operator=(const idle_polling&) = delete;
  ~idle_polling() { end(); }

  void poll() {
    if (active_ && !client_.poll_idle()) end();
  }

 private:
  void end() {
    if (std::exchange(active_, false)) client_.end_idle_polling();
  }

  pool_client& client_;
  bool active_;
};

}  // namespace

job* pool::search(worker& self, clock::duration patience) {
  self.note_cpu();
  spin_wait spin(patience, single_cpu());
  idle_polling device(client_);
  // One thread stays awake while an application's thread runs its own loops, or each of them would have to wake it.
  std::uint64_t seen_in_slot = self.seen_in_slot;
  const auto stays = [&] {
    if (std::exchange(seen_in_slot, self.seen_in_slot) == self.seen_in_slot || counts(relaxed).searching > 1)
      return false;
    spin.restart();
    return true;
  };
  do {
    self.is_displaced = oversubscribed();
    if (self.is_displaced) break;
    device.poll();
    if (job* const found = take_urgent(self)) return found;
    if (job* const found = self.jobs.pop()) return found;
    if (job* const found = take_shared(self)) return found;
    if (job* const found = loops.find(self, priority::normal)) return found;
    if (job* const found = steal_nearest(self)) return found;
    if (job* const found = take_deferred(self)) return found;
  } while (spin.pause() || stays());
  return nullptr;
}

// For a thread that has just been in short loops. Whoever submits the next writes to the waiter_slot twice, and would
// have to take its cache line back from every thread that looks there.
job* pool::await_next_loop(worker& self, clock::time_point searched_at) {
  const clock::time_point now = clock::real_now();
  if (single_cpu() || now - searched_at > tuning::longest_without_search || any_deque_has_jobs()) return nullptr;
  while (!oversubscribed() && !has_urgent() && for_cores.rough_size() + for_anywhere.rough_size() == 0) {
    if (job* const found = loops.find(self, priority::normal)) return found;
    if (clock::real_now() - now > tuning::time_between_brief_loops) break;
    cpu_relax();
  }
  return nullptr;
}

bool pool::any_deque_has_jobs() const {
  return std::ranges::any_of(workers(), [](const worker* each) { return !each->jobs.empty(); });
}

job* pool::take_shared(worker& self) {
  if (!for_waiter.is_empty()) [[unlikely]] {
    if (job* const loop = for_cores.rough_size() != 0 ? for_waiter.take_now() : for_waiter.take_if_unwanted(self))
      return loop;
  }
  std::array<job*, tuning::most_taken_at_once> taken;
  std::size_t count = for_cores.take(taken, limit_);
  // Only a few, because a device cannot take from a deque.
  if (count == 0) count = for_anywhere.take(std::span(taken).first(client_.batch_size()), limit_);
  if (count == 0) return nullptr;
  for (std::size_t i = 0; i < count; ++i) __builtin_prefetch(taken[i], 1);
  for (std::size_t i = count - 1; i > 0; --i) self.jobs.push(taken[i], i == 1 ? seq_cst : release);
  if (count > 1) notify_work();
  return taken[0];
}

job* pool::steal_nearest(worker& self) {
  if (!any_deque_has_jobs()) return nullptr;
  const std::span<worker* const> everyone = workers();
  const int here = self.note_cpu();

  // Each pass tries the victims at one distance, and learns the next distance at which there are any.
  for (unsigned tier = 0; tier < topology::distances;) {
    unsigned next_tier = topology::distances;
    for (std::size_t tried = 0; tried < everyone.size(); ++tried) {
      if (++self.next_victim >= everyone.size()) self.next_victim = 0;
      worker& victim = *everyone[self.next_victim];
      const unsigned distance = topology::distance(here, victim.cpu.load(relaxed));
      if (distance > tier) next_tier = std::min(next_tier, distance);
      if (distance != tier || &victim == &self) continue;
      if (job* const found = victim.jobs.steal()) {
        self.steals.add();
        return found;
      }
    }
    tier = next_tier;
  }
  return nullptr;
}

}  // namespace tandem::detail
