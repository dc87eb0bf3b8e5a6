// Grids on the resident workers: posting a grid's shares, and the loop of a worker that runs them.
//
// Invariant: shares are numbered in the order of their grids' tickets, and are drawn in order by workers that are
// running. Posting never waits. So the oldest packet can always run, whichever kind it is.
// All the shares of a grid agree on whether it runs, so a loop that is handed back has done nothing.
#pragma once

#include <tandem/gpu/graph.hpp>
#include <tandem/gpu/waiting.hpp>

namespace tandem::detail::gpu {

TANDEM_FN inline void* word_of_packet(worker_state& self, unsigned i) {
  return __builtin_assume_aligned(reinterpret_cast<unsigned char*>(&self.batch) + i * sizeof(word), sizeof(word));
}

TANDEM_FN inline void keep_word(worker_state& self, unsigned i, word bits) {
  const word content = bits & ~packet::lap_bit;
  __builtin_memcpy(word_of_packet(self, i), &content, sizeof content);
}

// The caller follows it with a barrier.
TANDEM_FN inline void restore_top_bits(worker_state& self, unsigned top_bits) {
  for (unsigned i = machine::rank(); i < packet::words; i += machine::threads()) {
    if (((top_bits >> i) & 1U) != 0) static_cast<unsigned char*>(word_of_packet(self, i))[sizeof(word) - 1] |= 0x80U;
  }
}

// Each share gets a whole copy of the packet, still without its top bits, so that one read brings it and needs no
// fence.
TANDEM_FN inline void post_shares(worker_state& self) {
  if (self.batch.recallable && machine::any(is_first_thread() && is_recalled(self))) {
    if (is_first_thread()) self.batch.recalled = 1;
    machine::sync();
  }
  // A thread has one word of the packet, unless there are fewer threads than words.
  const unsigned first = grid_of(self).first_share, end = first + self.batch.steps;
  const unsigned side_by_side = (machine::full_threads() + packet::words - 1) / packet::words;
  device_block& device = *self.terms.device;
  for (unsigned i = machine::rank() % packet::words; i < packet::words; i += machine::full_threads()) {
    word content = 0;
    __builtin_memcpy(&content, word_of_packet(self, i), sizeof content);
    for (unsigned share = first + machine::rank() / packet::words; share < end; share += side_by_side) {
      machine::forward(device.shares[share % share_slots][i], content | lap_of(share, share_slots));
    }
  }
}

// For the lanes of one warp. Returns false in those that find the lease closing.
TANDEM_FN inline bool poll_share(worker_state& self, unsigned lane) {
  const word* const slot = self.terms.device->shares[self.claimed % share_slots];
  const word lap = lap_of(self.claimed, share_slots);
  bool closing = false;
  for (unsigned i = lane; i < packet::words && !closing; i += machine::warp_size()) {
    for (unsigned polls = 1; !closing; ++polls) {
      const word bits = machine::poll(slot[i]);  // pairs with post_shares()
      keep_word(self, i, bits);
      if ((bits & packet::lap_bit) == lap) break;
      closing = polls % 16 == 0 && lease_is_closing(self);
    }
  }
  machine::end_polling_host();
  return !closing;
}

// The last warp does it alone, while the first may still be reporting the share before. Returns false in some of its
// lanes if there is none. The caller follows it with a barrier, and then open_share().
TANDEM_FN inline bool receive_share(worker_state& self) {
  if (machine::threads() - machine::rank() > machine::warp_size()) return true;
  if (is_last_thread() && (machine::now() < self.deadline || !lease_is_closing(self))) {
    claim_next(self, counters_of(self).shares, self.terms.first_share, self.terms.device->share_claims, [] {});
  }
  machine::sync_warp();
  return self.claim != nullptr && poll_share(self, machine::rank() % machine::warp_size());
}

TANDEM_FN inline void open_share(worker_state& self) {
  restore_top_bits(self, self.batch.top_bits);
  if (is_last_thread()) {
    const word first = self.terms.first_ticket;
    self.ticket = first + ((self.batch.ticket - first) & packet::ticket_mask);
    self.share = static_cast<unsigned>(self.claimed - grid_of(self).first_share) % (2 * share_slots);
    self.packet_share = self.share;
    self.shares = self.batch.steps;
    self.teams = grid_of(self).teams;
    plan_fold(self, grid_of(self).folds ? share_of_flag(self).as_fold() : fold_terms{});
    self.partials = self.terms.device->results[self.batch.buffer];
    machine::max_relaxed(flag_of(self, self.ticket), done_flag::of(self.ticket));
    if (grid_of(self).has_gate) arm_gate(self);
  }
  machine::sync();
}

// What the first thread needs to report a share, kept apart from the packet, which the next share overwrites.
struct share_report {
  // For the worker whose share ended last.
  TANDEM_FN void send(const worker_state& self, bool ran, word flag) const {
    const bool failed = (flag & done_flag::failed) != 0;
    if (timed) self.terms.host->clocks[to.buffer][1] = machine::wall();
    tell_host(self, to, ran && !failed ? 1 : 0, machine::now() - self.begun, failed);
  }

  share_of_flag share;
  reply_address to;
  bool timed;
};

// Returns whether the worker should go on to another.
template <class Call>
TANDEM_FN bool serve_share(worker_state& self, Call call) {
  open_share(self);
  const void* const args = stage_payload(self, sizeof(grid_step));
  // Whatever can be is read before the wait, which leaves less between one grid of a chain and the next.
  const grid_step grid = grid_of(self);
  const share_report report{share_of_flag(self), reply_address(self.batch), self.batch.timed != 0};
  bool runs = machine::load_local(self.awaited_count) != 0;
  if (runs && !run_share(self, grid, args, call)) return false;  // depart() reports it
  if (!runs || disarm_gate(self)) {
    const go_ahead answer = self.batch.recalled ? go_ahead::predecessor_stopped : await_predecessors(self);
    if (answer == go_ahead::lease_closing) return false;
    runs = answer == go_ahead::yes;
    if (is_last_thread()) {
      begin_share(self, *self.entered);
      if (!runs) machine::or_relaxed(flag_of(self, self.ticket), done_flag::stopped);
    }
    if (!runs) machine::sync();
    if (runs && !(grid.entry != 0 ? run_share(self, grid, args, call) : serve_graph(call))) return false;
  }

  const word flag = !is_first_thread() ? 0 : grid.folds && runs ? self.last_count : report.share.count();
  if (grid.folds) {
    if (machine::any(flag != 0) && is_last_thread()) tell_workers(self, self.folding == 0);
  } else if (flag != 0) {
    machine::add_relaxed(counters_of(self).settled);
  }
  const bool is_suspended = grid.entry == 0 && (flag & done_flag::stopped) != 0;
  if (flag != 0) report.send(self, runs && !is_suspended, flag);
  return true;
}

template <class Call>
TANDEM_FN void serve_shares(worker_state& self, Call call) {
  while (!machine::any(!receive_share(self)) && serve_share(self, call)) {}
}

}  // namespace tandem::detail::gpu
