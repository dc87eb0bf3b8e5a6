// Whether a loop that is short enough for one thread has been slow there all the same. That happens when the loops
// around it are parallel: one core must then fetch the data from all the others' caches, and they must fetch it back.
#pragma once

#include "runtime/sync.hpp"
#include "scheduler/costs/tuning.hpp"

#include <algorithm>

namespace tandem::detail {

// Any thread may call any member. A count that is lost between two threads only moves the next try.
class serial_runs {
 public:
  // Call before each run that could be serial.
  bool take_turn() {
    const unsigned left = parallel_runs_left_;
    if (left != 0) parallel_runs_left_ = left - 1;
    return left == 0;
  }

  // The first run after a parallel one is always slow, so it takes two. Each such pair puts off the next for longer.
  void add(bool was_slow) {
    const unsigned before = slow_in_a_row_, slow = was_slow ? before + 1 : 0;
    if (slow != before) slow_in_a_row_ = slow;
    if (slow != 0 && slow % 2 == 0) parallel_runs_left_ = 4U << std::min(slow, tuning::most_slow_serial_runs);
  }

 private:
  relaxed_atomic<unsigned> slow_in_a_row_, parallel_runs_left_;
};

}  // namespace tandem::detail
