// A block of an ordinary launch, which runs one task or its share of one grid, in a stream.
#pragma once

#include <tandem/gpu/start_gate.hpp>
#include <tandem/gpu/steps.hpp>

namespace tandem::detail::gpu {

// For all the threads of a block, which must call await_turn() before they touch a task's data, or leave.
TANDEM_FN inline void prepare_launch(const launch_terms& terms, unsigned team_memory_at = 0) {
  if (!terms.starts_next_late) machine::let_next_kernel_start();
  worker_state& self = machine::state();
  if (is_first_thread()) {
    reset_state(self, terms.duration, team_memory_at, terms.team_memory);
    self.terms.host = nullptr;
    self.terms.result_copy = terms.result_copy;
    self.terms.duration = terms.duration;
    launch_terms& kept = self.terms.launch;
    kept.control = terms.control;
    kept.news = terms.news;
    kept.clocks = terms.clocks;
    kept.number = terms.number;
    kept.turn = terms.turn;
    kept.checks_turn_early = terms.checks_turn_early;
    kept.cancellable = terms.cancellable;
    kept.follows_short_kernel = terms.follows_short_kernel;
    self.node = terms.node;
    self.partials = terms.partials;
    self.share = machine::block();
    self.shares = terms.blocks;
    if (terms.folds) plan_fold(self, {&terms.control->blocks_done, 1, ~word{0}, terms.blocks, 0, nullptr});
    if (terms.checks_turn_early) {
      self.has_turn = terms.has_turn || machine::load_relaxed(terms.control->turn) == terms.turn;
      if (!self.has_turn) machine::let_next_kernel_start();
    }
  }
  machine::sync();
}

// Returns false if this launch is cancelled or an earlier one of the stream has failed, and it should do nothing.
TANDEM_FN inline bool begin_launch(const launch_terms& terms) {
  prepare_launch(terms);
  return await_turn([] {});
}

// For the whole block. A large grid has too many blocks for all to cross the bus, so of those that end within a few
// hundred nanoseconds only the first does.
TANDEM_FN inline void note_end(const launch_terms& terms) {
  if (terms.clocks == nullptr) return;
  machine::sync();
  if (!is_first_thread()) return;
  const word now = machine::wall(), coarse = now >> 8;
  if (machine::max_relaxed(terms.control->latest_end, coarse) < coarse || machine::block() == 0)
    machine::store_relaxed(terms.clocks[1], now);
}

template <class Run>
TANDEM_FN void run_launch(const launch_terms& terms, bool is_team, bool may_fold, Run run) {
  if (!is_team && !is_first_thread()) return;
  run();
  note_end(terms);
  if (!may_fold || !terms.folds) return;
  machine::sync();
  const worker_state& self = machine::state();
  if (!is_first_thread() || self.last_count == 0) return;
  machine::store_relaxed(terms.control->blocks_done, 0);
  // Pairs with kernel_stream::has_result().
  if (self.folding != 0 && terms.number != 0 && machine::load_local(self.failed_step) == 0)
    machine::store_host(terms.news->last_reduction, terms.number);
}

// The body of a type's own kernel. A loop awaits its turn at its start_gate.
template <class Entry>
TANDEM_FN void serve_own_launch(const launch_terms& terms, const void* parameter) {
  prepare_launch(terms);
  if (!Entry::is_grid && !await_turn([] {})) return;
  const void* const args = Entry::is_heavy && terms.args != nullptr ? terms.args : parameter;
  run_launch(terms, Entry::is_team, Entry::may_fold, [=] { Entry::run_in(true, args); });
}

// The same for a task of any type, in the workers' kernel.
template <class Call>
TANDEM_FN void serve_launch(const launch_terms& terms, Call call) {
  prepare_launch(terms, payload_bytes);
  const void* const args =
      terms.args_bytes <= payload_bytes ? stage(machine::state(), terms.args, terms.args_bytes) : terms.args;
  if (await_turn([] {})) run_launch(terms, terms.is_team, true, [&] { call(terms.entry, args); });
}

// Marks the address of a graph's variable, which unlike that of a task's result has no copy in device memory.
inline constexpr std::uintptr_t variable_bit = 1;

// Gives a task's result to the host, and to the tasks that were sent ahead to take it.
template <class R>
TANDEM_FN void store_result(void* marked, const R& result) {
  constexpr std::size_t bytes = sizeof(R);  // NOLINT(bugprone-sizeof-expression): it may be a pointer
  const auto store_at = [&](std::uintptr_t address) {
    __builtin_memcpy(__builtin_assume_aligned(reinterpret_cast<void*>(address), alignof(R)), &result, bytes);
  };
  const auto at = reinterpret_cast<std::uintptr_t>(marked);
  store_at(at & ~variable_bit);
  if (const std::ptrdiff_t copy = machine::state().terms.result_copy; copy != 0 && (at & variable_bit) == 0)
    store_at(at + static_cast<std::uintptr_t>(copy));
}

}  // namespace tandem::detail::gpu
