// Running the steps of one batch or a share of a grid, however a worker came by it.
#pragma once

#include <tandem/gpu/failure.hpp>
#include <tandem/gpu/fold.hpp>
#include <tandem/gpu/lease.hpp>

namespace tandem::detail::gpu {

// For all the threads of a block, which then need a barrier. Both ends are aligned like arguments.
TANDEM_FN inline void copy_by_block(unsigned char* to, const void* source, std::size_t bytes) {
  const auto* const from = static_cast<const unsigned char*>(source);
  for (std::size_t at = machine::rank() * args_alignment; at < bytes; at += machine::threads() * args_alignment) {
    __builtin_memcpy(__builtin_assume_aligned(to + at, args_alignment),
                     __builtin_assume_aligned(from + at, args_alignment), args_alignment);
  }
}

// Brings steps or arguments into fast memory in one trip.
TANDEM_FN inline const unsigned char* stage(worker_state& self, const void* source, std::size_t bytes) {
  copy_by_block(self.memory, source, bytes);
  machine::sync();
  return self.memory;
}

// The payload of the worker's packet. `inline_at` is where it starts if it is not external.
TANDEM_FN inline const unsigned char* stage_payload(worker_state& self, std::size_t inline_at) {
  if (!self.batch.external) return self.batch.inline_payload + inline_at;
  return stage(self, *reinterpret_cast<const void* const*>(self.batch.inline_payload + external_address_at),
               self.batch.bytes);
}

// Calls a task of any type through its entry address.
struct call_any_entry {
  TANDEM_FN void operator()(word entry, const void* args) const { reinterpret_cast<entry_function>(entry)(args); }
};

TANDEM_FN inline bool is_recalled(const worker_state& self) {
  // Pairs with the release in channel::recall().
  return self.batch.recallable && self.ticket < machine::load_host(self.terms.host->recalled_before);
}

TANDEM_FN inline void read_clock(const worker_state& self, unsigned steps_done) {
  if (is_first_thread()) self.terms.host->clocks[self.batch.buffer][steps_done] = machine::wall();
}

template <class Call>
TANDEM_FN void run_task(worker_state& self, const step& header, const unsigned char* args, std::size_t task,
                        Call call) {
  machine::store_local(self.teams, header.teams);
  call(header.entry, args + task * header.stride);
}

// Kept out of the loop over steps, where its divisions would lengthen every link of a chain.
template <class Call>
[[gnu::noinline]] TANDEM_FN void run_divided_step(worker_state& self, const unsigned char* at, unsigned index,
                                                  Call call) {
  const step header = *reinterpret_cast<const step*>(at);
  const team_place place = place_in_team(header.teams);
  if (place.team >= header.tasks) return;
  machine::store_local(self.step, index);
  run_task(self, header, at + sizeof(step), place.team, call);
  sync_team(place);  // a thread may have failed since the last one
}

// Whether a recallable batch has been recalled, asking the host only now and then.
TANDEM_FN inline bool heeds_recall(const worker_state& self, word& asked_at) {
  if (machine::now() - asked_at < self.terms.recall_interval) return false;
  asked_at = machine::now();
  return is_recalled(self);
}

// Returns how many steps ran to their end. Only the batch of a packet can be timed or recalled.
template <bool OfPacket, class Call>
TANDEM_FN unsigned run_steps(worker_state& self, const unsigned char* at, unsigned steps, Call call) {
  const bool timed = OfPacket && self.batch.timed, recallable = OfPacket && self.batch.recallable;
  word asked_at = machine::now();
  const word deadline =
      asked_at + self.terms.overrun_limit > self.deadline ? asked_at + self.terms.overrun_limit : self.deadline;
  if (timed) read_clock(self, 0);
  for (unsigned index = 0; index < steps; ++index) {
    const step header = *reinterpret_cast<const step*>(at);
    if (header.teams > 1) {
      run_divided_step(self, at, index, call);
    } else if (const std::size_t task = header.teams != 0 ? 0 : machine::rank(); task < header.tasks) {
      machine::store_local(self.step, index);
      run_task(self, header, at + sizeof(step), task, call);
    }
    at += header.bytes;
    const bool stop =
        machine::any(is_last_thread() && (machine::now() > deadline || (recallable && heeds_recall(self, asked_at))));
    if (timed) read_clock(self, index + 1);
    if (machine::load_local(self.failed_step) == index + 1) return index;
    if (stop) return index + 1;
  }
  return steps;
}

// Returns false if a thread has failed. The entry of a loop of teams ends with a barrier of each.
template <class Call>
TANDEM_FN bool run_share(worker_state& self, const grid_step& grid, const void* args, Call call) {
  call(grid.entry, args);
  machine::sync();
  return machine::load_local(self.failed_step) == 0;
}

// For one thread, before the block runs anything.
TANDEM_FN inline void reset_state(worker_state& self, word duration, unsigned team_memory_at, unsigned team_memory) {
  self.deadline = machine::now() + duration;
  self.ticket = 0;
  self.share = self.folding = self.step = self.failed_step = self.awaited_count = 0;
  self.shares = self.teams = 1;
  self.team_memory_at = team_memory_at;
  self.team_memory = team_memory;
  self.fold.counter = nullptr;
  for (unsigned& each : self.lanes_gone) each = 0;
}

}  // namespace tandem::detail::gpu
