// How a worker joins a lease, draws work in it, and learns that it is closing.
//
// A lease normally starts when the last one has ended. If a long task keeps that from ending, the next takes over
// beside it: it shuts the old lease's gates and waits until they are empty. Whatever is claimed then is running or
// over, and the rest is drawn again.
// Invariant: a ticket or share is claimed by one worker at a time, and a claim is given back before leaving the gate.
#pragma once

#include <tandem/gpu/report.hpp>

namespace tandem::detail::gpu {

TANDEM_FN inline bool lease_is_closing(const worker_state& self) {
  const bool is_over = machine::now() >= self.deadline;
  if (self.terms.host == nullptr) return is_over;
  word& closing = counters_of(self).closing;
  if (!is_over) return machine::load_relaxed(closing) != 0;
  machine::store_relaxed(closing, 1);
  return true;
}

TANDEM_FN inline void shut_gate(gate& old) {
  machine::or_relaxed(old.bits, gate::shut);
  while (!gate::is_empty(machine::load_acquire(old.bits))) machine::pause();  // pairs with leave_lease()
}

// Tells the host which tickets and shares have started, so that it can reuse their slots while they run.
TANDEM_FN inline void report_started(const lease& terms) {
  for (word ticket = terms.first_ticket + machine::rank(); ticket < terms.abandoned_before;
       ticket += machine::threads()) {
    const word claim = machine::load_relaxed(terms.device->ticket_claims[ticket % done_flag_slots]);
    terms.host->ticket_started[ticket % ring_slots] = claim > ticket;
  }
  for (word share = terms.first_share + machine::rank(); share < terms.end_share; share += machine::threads()) {
    terms.host->share_started[share % share_slots] =
        machine::load_relaxed(terms.device->share_claims[share % share_slots]) > share;
  }
}

// The first worker to arrive does it, and the others wait for that one.
[[gnu::noinline]] TANDEM_FN inline void take_over(const worker_state& self) {
  const lease& terms = self.terms;
  lease_counters& own = counters_of(self);
  if (machine::any(is_first_thread() && machine::add_relaxed(own.takeover_arrivals) == 0)) {
    if (is_first_thread()) {
      lease_counters& old = terms.device->leases[terms.takes_over];
      machine::store_relaxed(old.closing, 1);
      shut_gate(old.tickets);
      shut_gate(old.shares);
      clear_counters(own);
    }
    machine::sync();
    report_started(terms);
    machine::sync();
    if (is_first_thread()) {
      machine::store_host(terms.host->last_takeover, terms.number);  // pairs with lease_keeper::has_taken_over()
      machine::max_release(own.taken_over, terms.number);
    }
  } else if (is_first_thread()) {
    while (machine::load_acquire(own.taken_over) != terms.number) machine::pause();
  }
  machine::sync();
}

// A block's failure notes and spill memory go by its number, which a long task of an earlier lease may still be using.
TANDEM_FN inline bool take_seat(worker_state& self) {
  const lease& terms = self.terms;
  gate& tickets = counters_of(self).tickets;
  if ((machine::add_relaxed(tickets.bits, gate::one_inside) & gate::shut) == 0) {
    word& seat = terms.device->seats[machine::block()];
    const word holder = terms.live_slots != 0 ? machine::load_acquire(seat) : 0;
    if (holder == 0 || (terms.live_slots >> (holder - 1) & 1U) == 0) {
      self.has_seat = machine::exchange_relaxed(seat, terms.slot + 1) <= most_leases;  // waits for the store
    }
  }
  machine::add_relaxed(tickets.bits, -gate::one_inside);
  return self.has_seat;
}

// The first arrivals take the two roles in turn, so both are filled however few blocks the device admits. If it admits
// only one, successive leases take turns instead.
TANDEM_FN inline bool is_given_grids(const lease& terms, lease_counters& counters) {
  if (terms.grid_workers == 0) return false;

  const unsigned others = terms.workers - terms.grid_workers;
  const word arrival = machine::add_relaxed(counters.roles_given);
  if (arrival >= 2 * word{others < terms.grid_workers ? others : terms.grid_workers})
    return others < terms.grid_workers;
  return (arrival + terms.number) % 2 == 0;
}

// Returns false if the worker should leave at once.
TANDEM_FN inline bool join_lease(worker_state& self) {
  if (self.terms.takes_over != lease::no_slot) {
    take_over(self);
    if (is_first_thread()) self.deadline = machine::now() + self.terms.duration;
  }
  bool leaves = false;
  if (is_first_thread()) {
    leaves = !take_seat(self);
    if (!leaves) self.serves_grids = is_given_grids(self.terms, counters_of(self));
  }
  // A worker that the device admits only as others leave must not prolong the lease.
  if (is_last_thread()) leaves = leaves || machine::load_relaxed(counters_of(self).closing) != 0;
  return !machine::any(leaves);
}

// For one thread: enters a gate, and claims the next ticket or share that no earlier lease has. Calls passed_over() for
// each of those. Returns false if the gate is shut.
template <unsigned Count, class PassedOver>
TANDEM_FN bool claim_next(worker_state& self, gate& from, word first, word (&claims)[Count], PassedOver passed_over) {
  self.entered = &from;
  for (word amount = gate::one_inside + 1;; amount = 1) {
    const word bits = machine::add_relaxed(from.bits, amount);
    if ((bits & gate::shut) != 0) return false;
    const word drawn = first + gate::drawn(bits);
    if (machine::max_relaxed(claims[drawn % Count], drawn + 1) <= drawn) {
      self.claim = &claims[drawn % Count];
      self.claimed = drawn;
      return true;
    }
    passed_over();
  }
}

// For one thread: the worker will run what it has claimed, however long that takes.
TANDEM_FN inline void commit(worker_state& self, gate& entered) {
  machine::add_relaxed(entered.bits, -gate::one_inside);
  self.entered = nullptr;
  self.claim = nullptr;
}
TANDEM_FN inline void commit(worker_state& self) { commit(self, *self.entered); }

// The same for a share, whose time counts from here.
TANDEM_FN inline void begin_share(worker_state& self, gate& entered) {
  commit(self, entered);
  self.begun = machine::now();
  if (self.batch.timed && self.share == 0) self.terms.host->clocks[self.batch.buffer][0] = machine::wall();
}

}  // namespace tandem::detail::gpu
