// Waiting on the device for the earlier packets that a batch or a grid depends on.
#pragma once

#include <tandem/gpu/start_gate.hpp>

namespace tandem::detail::gpu {

enum class go_ahead : std::uint8_t { yes, predecessor_stopped, lease_closing };

// An abandoned waiter marks an unfinished predecessor as stopped, so that all the shares of a grid get the same answer.
TANDEM_FN inline go_ahead await_flag(const worker_state& self, word ticket, bool is_abandoned) {
  word& flag = flag_of(self, ticket);
  const word own = done_flag::of(ticket);
  for (unsigned polls = 1;; ++polls) {
    const word seen = machine::poll(flag);  // pairs with tell_workers() and share_of_flag::count()
    if (seen >= own + done_flag::stopped) return go_ahead::predecessor_stopped;
    if (seen == own + done_flag::done) {
      machine::end_polling();
      return go_ahead::yes;
    }
    if (is_abandoned) machine::replace_relaxed(flag, seen, (seen > own ? seen : own) | done_flag::stopped);
    if (polls % 16 == 0 && lease_is_closing(self)) return go_ahead::lease_closing;
  }
}

// For one thread. Leaves the same wait to the entry of a grid, if that has room for it.
TANDEM_FN inline void arm_gate(worker_state& self) {
  if (self.batch.recalled || self.ticket < self.terms.abandoned_before) return;
  unsigned count = 0;
  for (unsigned i = 0; i < self.batch.wait_count; ++i) {
    for (unsigned back = self.batch.waits[i].nearest; back <= self.batch.waits[i].farthest; ++back) {
      if (count == most_awaited) return;
      const word ticket = self.ticket - back;
      self.awaited[count++] = {&flag_of(self, ticket), done_flag::of(ticket) + done_flag::done, 0};
    }
  }
  machine::store_local(self.awaited_count, count);
}

TANDEM_FN inline go_ahead await_predecessors(const worker_state& self) {
  if (self.batch.wait_count == 0) return go_ahead::yes;
  const bool is_abandoned = self.ticket < self.terms.abandoned_before;
  go_ahead mine = go_ahead::yes;
  unsigned lane = machine::rank();  // the awaited packets are dealt out to the threads in turn
  for (unsigned i = 0; i < self.batch.wait_count; ++i) {
    const wait_range range = self.batch.waits[i];
    const unsigned count = range.farthest - range.nearest + 1U;
    for (; lane < count; lane += machine::threads()) {
      if (mine == go_ahead::yes) mine = await_flag(self, self.ticket - range.nearest - lane, is_abandoned);
    }
    lane -= count;
  }
  if (!machine::any(mine != go_ahead::yes)) return go_ahead::yes;
  return machine::any(mine == go_ahead::lease_closing) ? go_ahead::lease_closing : go_ahead::predecessor_stopped;
}

}  // namespace tandem::detail::gpu
