// The resident worker: draw a ticket, receive its packet, wait for earlier ones, run it, report.
//
// Invariant: a packet waits only for smaller tickets, and tickets are drawn in order by workers that are already
// running. So the oldest packet can always run, however few workers the device admits at once.
// A worker may give up any packet that it has not begun: that closes the lease, and the next lease draws the ticket
// again. Threads wait for each other only at barriers, which suits waves that run in lockstep.
#pragma once

#include <tandem/gpu/graph_launch.hpp>
#include <tandem/gpu/shares.hpp>

namespace tandem::detail::gpu {

// Closes the lease when no packet has arrived or been running for a while.
class idle_watch {
 public:
  TANDEM_FN void look(const worker_state& self) {
    lease_counters& counters = counters_of(self);
    const word received = machine::load_relaxed(counters.received);
    const word settled = machine::load_relaxed(counters.settled);  // may include grids of an earlier lease
    const word now = machine::now();
    if (received + settled != events_ || settled < received) since_ = now;
    if (now - since_ > self.terms.idle_limit) machine::store_relaxed(counters.closing, 1);
    events_ = received + settled;
  }

 private:
  word events_ = ~word{0};
  word since_ = 0;
};

TANDEM_FN inline void spin_for(word ticks) {
  const word until = machine::now() + ticks;
  while (machine::now() < until) {}
}

// Keeps the bus quiet for the fence with which the packet before reports, unless that takes long. Then it gives the
// host time to answer, since a poll that just misses the answer costs a whole trip across the bus.
TANDEM_FN inline void await_quiet_packet(worker_state& self) {
  const word over = done_flag::of(self.ticket - 1) + done_flag::done;
  const word until = machine::now() + 4 * self.terms.poll_pause;
  const word pause = self.terms.poll_pause / 8 + machine::load_relaxed(self.terms.device->answer_time);
  while (machine::load_relaxed(flag_of(self, self.ticket - 1)) < over) {
    if (machine::now() > until) return;
  }
  spin_for(self.paused_for = pause);
}

// For the thread that paused, once so many polls have brought the packet. One pause in nine ends up too short.
TANDEM_FN inline void learn_answer_time(const worker_state& self, unsigned polls) {
  const word step = self.terms.poll_pause / 128, used = self.paused_for - self.terms.poll_pause / 8;
  word& learned = self.terms.device->answer_time;
  if (polls == 1 && used >= step) machine::store_relaxed(learned, used - step);
  if (polls == 2 && used < self.terms.poll_pause) machine::store_relaxed(learned, used + 8 * step);
}

// Claims a ticket, and returns when it is near the front. Until then a worker watches device memory, because every read
// across the bus slows the fences of others.
TANDEM_FN inline bool draw_ticket(worker_state& self) {
  lease_counters& counters = counters_of(self);
  const auto passed_over = [&] {
    machine::add_relaxed(counters.received);
    machine::add_relaxed(counters.settled);
  };
  if (!claim_next(self, counters.tickets, self.terms.first_ticket, self.terms.device->ticket_claims, passed_over))
    return false;
  self.ticket = self.claimed;
  self.paused_for = 0;
  const word drawn = self.ticket - self.terms.first_ticket;
  for (unsigned polls = 1; drawn != 0; ++polls) {
    const word received = machine::load_relaxed(counters.received), ahead = machine::load_relaxed(counters.look_ahead);
    if (drawn <= received + ahead % lease_counters::hush) {
      if (ahead == lease_counters::hush) await_quiet_packet(self);
      break;
    }
    if (polls % 8 == 0 && lease_is_closing(self)) return false;
    machine::pause();
  }
  return true;
}

// A lease without grid workers reads only the first line. It gives a grid up, and the host starts one that has some.
TANDEM_FN inline bool poll_packet(worker_state& self) {
  const word* const slot = self.terms.host->packets[self.ticket % ring_slots];
  const word lap = lap_of(self.ticket, ring_slots);
  const unsigned words = self.terms.grid_workers != 0 ? packet::words : packet::head_words;
  idle_watch idleness;
  for (unsigned polls = 1;; ++polls) {
    bool stale = false;
    bool closing = false;
    unsigned tail_parities = 0;  // a bit for each that this thread has seen
    for (unsigned i = machine::rank(); i < words; i += machine::threads()) {
      const word bits = machine::load_host(slot[i]);  // pairs with the release in channel::publish()
      keep_word(self, i, bits);
      stale = stale || (i < packet::head_words && (bits & packet::lap_bit) != lap);
      if (i >= packet::head_words) tail_parities |= 1U << (bits >> 63);
    }
    if (is_last_thread()) {
      idleness.look(self);
      closing = lease_is_closing(self);
    }
    if (!machine::any(stale)) {
      const bool is_grid = self.batch.kind == grid_packet;
      if (is_grid && words != packet::words) break;
      if (!is_grid || !machine::any((tail_parities & ~(1U << self.batch.tail_parity)) != 0)) {
        if (is_first_thread() && self.paused_for != 0) learn_answer_time(self, polls);
        return true;
      }
    }
    if (machine::any(closing)) return false;
  }
  machine::store_relaxed(counters_of(self).closing, 1);
  return false;
}

// For the last thread.
TANDEM_FN inline void let_next_poll(const worker_state& self) {
  machine::store_relaxed(counters_of(self).look_ahead,
                         self.batch.is_awaited ? lease_counters::hush : self.batch.look_ahead);
  machine::add_relaxed(counters_of(self).received);
}

// One task for one thread, on an otherwise idle device. Its thread needs no barrier before it reports, and its fence
// is quickest if nobody polls meanwhile.
TANDEM_FN inline bool is_lone_task(const packet& batch) {
  const auto& only = *reinterpret_cast<const step*>(batch.inline_payload);
  return (batch.look_ahead == 0) & !batch.external & (batch.wait_count == 0) & (batch.steps == 1) & !batch.timed &
         !batch.recallable & (only.tasks == 1) & (only.teams == 0);
}

template <class Call>
TANDEM_FN bool serve_lone_task(worker_state& self, Call call) {
  const auto tag = static_cast<unsigned>(self.ticket + 1);
  if (is_last_thread()) commit(self);
  if (is_first_thread()) {
    machine::store_local(self.step, 0);
    machine::store_local(self.teams, 0);
    const word begun = machine::now();
    call(reinterpret_cast<const step*>(self.batch.inline_payload)->entry, self.batch.inline_payload + sizeof(step));
    if (machine::load_local(self.failed_step) == 0) {
      tell_host(self, 1, machine::now() - begun, false);
      machine::store_local(self.lone_task_done, tag);
      tell_workers(self, false);
    }
  }
  if (is_last_thread()) {
    const word until = machine::now() + self.terms.poll_pause;
    while (machine::load_local(self.lone_task_done) != tag && machine::now() < until) {}
    // A poll that just misses the host's answer costs a whole trip across the bus.
    spin_for(self.terms.poll_pause / 12);
    let_next_poll(self);
  }
  const bool closing = machine::any(is_first_thread() && lease_is_closing(self));
  return !closing && machine::load_local(self.failed_step) == 0;
}

template <class Call>
TANDEM_FN bool serve_batch(worker_state& self, Call call) {
  if (const unsigned top_bits = self.batch.top_bits; top_bits != 0) {  // 0 with most pointers and counts
    restore_top_bits(self, top_bits);
    machine::sync();
  }
  if (is_lone_task(self.batch)) return serve_lone_task(self, call);
  if (is_last_thread()) let_next_poll(self);
  const unsigned char* const steps = stage_payload(self, 0);
  const go_ahead answer = await_predecessors(self);
  if (answer == go_ahead::lease_closing) return false;
  if (is_last_thread()) commit(self);
  const bool recalled = self.batch.recallable && machine::any(is_first_thread() && is_recalled(self));
  const word begun = machine::now();
  const unsigned steps_done =
      answer == go_ahead::yes && !recalled ? run_steps<true>(self, steps, self.batch.steps, call) : 0;
  if (machine::load_local(self.failed_step) != 0) return false;  // depart() reports it
  if (is_last_thread()) tell_workers(self, steps_done != self.batch.steps);
  if (is_first_thread()) tell_host(self, steps_done, machine::now() - begun, false);
  return !machine::any(is_last_thread() && lease_is_closing(self));
}

// For the last thread, and a packet that has no tasks.
TANDEM_FN inline void serve_control_packet(const worker_state& self) {
  if (self.batch.kind == closing_packet) {
    machine::store_relaxed(counters_of(self).closing, 1);
    tell_workers(self, false);
  } else {
    machine::add_relaxed(counters_of(self).settled);
  }
  tell_host(self, 0, 0, false);
}

// Returns whether the worker should go on to another.
template <class Call>
TANDEM_FN bool serve_one_packet(worker_state& self, Call call) {
  if (machine::any(is_first_thread() && !draw_ticket(self)) || !poll_packet(self)) return false;
  const unsigned kind = self.batch.kind;
  if (kind == batch_packet) return serve_batch(self, call);

  if (is_last_thread()) {
    let_next_poll(self);
    commit(self);
    if (kind != grid_packet) serve_control_packet(self);
  }
  if (kind == grid_packet) post_shares(self);

  return !machine::any(is_last_thread() && lease_is_closing(self));
}

// The body of the workers' kernel, run by every thread of every block.
template <class Call = call_any_entry>
TANDEM_FN void serve(const lease& terms, Call call = {}) {
  if (terms.host == nullptr)
    return terms.launch.role == launch_role::task ? serve_launch(terms.launch, call) : steer_graph(terms.launch, call);
  worker_state& self = machine::state();
  if (is_first_thread()) {
    self.terms = terms;
    reset_state(self, terms.duration, payload_bytes, team_bytes);
    self.entered = nullptr;
    self.claim = nullptr;
    self.threads_gone = self.lone_task_done = 0;
    self.has_seat = self.serves_grids = false;
    self.batch.timed = self.batch.recallable = 0;
  }
  machine::sync();

  if (join_lease(self)) {
    if (self.serves_grids) {
      serve_shares(self, call);
    } else {
      while (serve_one_packet(self, call)) {}
    }
  }
  depart();
}

}  // namespace tandem::detail::gpu
