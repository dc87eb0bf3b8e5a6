// How a worker tells others that a packet is over, and that it has left.
//
// Invariant: every thread calls depart() exactly once, and the last to do so speaks for the block.
#pragma once

#include <tandem/gpu/machine.hpp>

namespace tandem::detail::gpu {

// Two threads in different warps, so that their trips to memory overlap.
//
// A loop must not both end and begin with work for the same thread alone, unless a barrier is between. Clang joins the
// two, and the rest of an AMD wave then goes round the loop without that lane, for ever.
TANDEM_FN inline bool is_first_thread() { return machine::rank() == 0; }
TANDEM_FN inline bool is_last_thread() { return machine::rank() + 1 == machine::threads(); }

TANDEM_FN inline lease_counters& counters_of(const worker_state& self) {
  return self.terms.device->leases[self.terms.slot];
}

TANDEM_FN inline word& flag_of(const worker_state& self, word ticket) {
  return self.terms.device->done_flags[ticket % done_flag_slots].bits;
}

TANDEM_FN inline bool packet_has_failed(const worker_state& self) {
  return (machine::load_relaxed(flag_of(self, self.ticket)) & done_flag::failed) != 0;
}

TANDEM_FN inline void tell_workers(const worker_state& self, bool stopped) {
  const word outcome = stopped ? done_flag::stopped : done_flag::done;
  machine::max_release(flag_of(self, self.ticket), done_flag::of(self.ticket) | outcome);  // pairs with await_flag()
  machine::add_relaxed(counters_of(self).settled);
}

// Where the host expects to hear of a packet.
struct reply_address {
  TANDEM_FN explicit reply_address(const packet& batch) : buffer(batch.buffer), parity(batch.completion_parity != 0) {}
  unsigned buffer;
  bool parity;
};

TANDEM_FN inline void tell_host(const worker_state& self, reply_address to, unsigned steps_done, word ticks,
                                bool failed) {
  const completion news{static_cast<std::uint16_t>(steps_done), static_cast<std::uint16_t>(machine::block()),
                        compressed(ticks), failed, to.parity};
  word bits = 0;
  __builtin_memcpy(&bits, &news, sizeof bits);
  // The packet's one fence towards the host. Pairs with the acquire in channel::completion_of().
  machine::store_host(self.terms.host->completions[to.buffer], bits);
}

TANDEM_FN inline void tell_host(const worker_state& self, unsigned steps_done, word ticks, bool failed) {
  tell_host(self, reply_address(self.batch), steps_done, ticks, failed);
}

TANDEM_FN inline const grid_step& grid_of(const worker_state& self) {
  return *reinterpret_cast<const grid_step*>(self.batch.inline_payload);
}

// For a worker that serves grids.
TANDEM_FN inline bool serves_graph(const worker_state& self) { return grid_of(self).entry == 0; }

// A worker's share of its grid's flag. Without a fold to come, the shares add up to `done`, which releases the grid's
// successors.
class share_of_flag {
 public:
  TANDEM_FN explicit share_of_flag(const worker_state& self)
      : flag_(flag_of(self, self.ticket)),
        all_(done_flag::done - (grid_of(self).folds ? 1 : 0)),
        weight_(self.packet_share == 0 ? all_ - (self.batch.steps - 1) : 1) {}

  // Returns the flag if that was the last share, and otherwise 0.
  TANDEM_FN word count() const {
    const word flag = machine::add_acq_rel(flag_, weight_) + weight_;  // pairs with await_flag()
    return done_flag::count(flag) == all_ ? flag : 0;
  }

  // The same, for the entry of a reduction to do.
  TANDEM_FN fold_terms as_fold() const {
    return {&flag_, weight_, done_flag::stopped - 1, all_, done_flag::failed, nullptr};
  }

 private:
  word& flag_;
  word all_, weight_;
};

// The last lease's takeover may shut the gates even after this, but then the next to use them is a takeover too.
TANDEM_FN inline void clear_counters(lease_counters& counters) {
  machine::store_relaxed(counters.tickets.bits, 0);
  machine::store_relaxed(counters.shares.bits, 0);
  machine::store_relaxed(counters.received, 0);
  machine::store_relaxed(counters.settled, 0);
  machine::store_relaxed(counters.closing, 0);
  machine::store_relaxed(counters.departed, 0);
  machine::store_relaxed(counters.roles_given, 0);
}

TANDEM_FN inline void report_failed_packet(const worker_state& self, unsigned failed_step) {
  machine::store_relaxed(counters_of(self).closing, 1);
  if (self.serves_grids) {
    const bool is_counted = grid_of(self).folds && self.folding != 0;
    if (!is_counted && share_of_flag(self).count() == 0) return;
  }
  tell_workers(self, true);
  tell_host(self, self.serves_grids ? 0 : failed_step - 1, 0, true);
}

// A worker that failed keeps its seat until its lease has ended, because the host has yet to read its notes.
TANDEM_FN inline void leave_lease(const worker_state& self) {
  const lease& terms = self.terms;
  lease_counters& counters = counters_of(self);
  if (const unsigned failed_step = machine::load_local(self.failed_step); failed_step != 0) {
    report_failed_packet(self, failed_step);
  } else if (self.has_seat) {
    machine::add_acq_rel(terms.device->seats[machine::block()], -word{terms.slot + 1});  // pairs with take_seat()
  }
  if (self.claim != nullptr) machine::store_relaxed(*self.claim, self.claimed);
  if (self.entered != nullptr) machine::add_acq_rel(self.entered->bits, -gate::one_inside);  // pairs with shut_gate()
  if (machine::add_acq_rel(counters.departed) + 1 != terms.workers) return;
  clear_counters(counters);
  machine::store_relaxed(counters.takeover_arrivals, 0);
  machine::store_host(terms.host->leases_ended[terms.slot], terms.number);  // pairs with lease_keeper::has_ended()
}

[[gnu::noinline]] TANDEM_FN inline void depart() {
  worker_state& self = machine::state();
  if (self.terms.host != nullptr && machine::arrive_local(self.threads_gone) + 1 == machine::threads())
    leave_lease(self);
}

}  // namespace tandem::detail::gpu
