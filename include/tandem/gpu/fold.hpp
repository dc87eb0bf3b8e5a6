// How the shares of a reduction find out which of them ends last, and so combines the partial results of all.
//
// They do it inside the loop's entry, since leaving that and calling it again would take a microsecond.
// Invariant: a block of a launch that has ended early is not counted, so then none is the last.
#pragma once

#include <tandem/gpu/report.hpp>

namespace tandem::detail::gpu {

// Whether the caller's grid should end early, because an iteration has failed or the host has cancelled it.
TANDEM_FN inline bool is_stopped(const worker_state& self) {
  return self.terms.host == nullptr &&
         (machine::load_relaxed(self.terms.launch.control->turn) & launch_control::stopped) != 0;
}

// For one thread, before the block calls a loop's entry. A loop with no fold to come has no counter.
TANDEM_FN inline void plan_fold(worker_state& self, const fold_terms& terms) {
  self.fold = terms;
  self.last_count = 0;
  self.folding = 0;
}

// For all the threads of a block, once its partial results are stored. Returns whether it should combine them all.
TANDEM_FN inline bool begin_fold(const fold_terms& terms) {
  worker_state& self = machine::state();
  machine::sync();
  if (machine::load_local(self.failed_step) != 0) return false;
  bool folds = false;
  if (is_first_thread()) {
    if (terms.laps_run != nullptr) machine::store_relaxed(*terms.laps_run, self.lap + 1);
    const word count =
        machine::add_acq_rel(*terms.counter, terms.weight) + terms.weight;  // pairs with the other shares'
    if ((count & terms.mask) == terms.total) {
      folds = (count & terms.failed_bit) == 0;
      self.last_count = count;
      self.folding = folds ? 1 : 0;
    }
  }
  return machine::any(folds);
}

// For the same threads, once the result is stored. Only a graph's successors are released from here.
TANDEM_FN inline void end_fold(const fold_terms& terms) {
  if (terms.laps_run == nullptr) return;
  machine::sync();
  if (is_first_thread() && machine::load_local(machine::state().failed_step) == 0)
    machine::add_release(*terms.counter, 1);
}

}  // namespace tandem::detail::gpu
