// How each kernel of a stream overlaps with the one before, by programmatic dependent launch.
//
// A kernel that starts early may do so while any number of earlier ones are unfinished. It must learn whether one of
// those has changed launch_control::turn, by failing or by ending a region of a graph. Asking once they have ended
// delays its first iteration by a trip to memory, so it asks at its start if that is safe.
// Invariant: while `is_settled_`, the next kernel cannot start before every kernel that can change the turn has ended.
#pragma once

#include "runtime/cuda/kernels.hpp"

namespace tandem::detail::cuda {

class kernel_overlap {
 public:
  // For each launch in turn. Completes its terms, and returns whether it should start early.
  bool add(const loaded_kernel& kernel, gpu::launch_terms& terms) {
    const bool starts_early = terms.follows_short_kernel && kernel.awaits_last_kernel;
    const bool was_settled = is_settled_ || !starts_early;
    is_settled_ = !kernel.can_fail && !terms.cancellable;
    terms.checks_turn_early =
        terms.has_turn || (starts_early && was_settled && !terms.cancellable && terms.blocks <= most_waiting_blocks);
    // A reduction lasts longer than the next kernel takes to start. Started any sooner, that one's blocks would get the
    // places that happen to be free, and be spread unevenly over the multiprocessors.
    terms.starts_next_late = (is_settled_ && !was_settled) || terms.folds;
    return starts_early;
  }

  // For launches that add() does not see.
  void add_others() { is_settled_ = false; }

 private:
  // A block that starts after the kernel before has ended gains nothing, and does better to ask through its cache.
  static constexpr unsigned most_waiting_blocks = 4096;

  bool is_settled_ = true;
};

}  // namespace tandem::detail::cuda
