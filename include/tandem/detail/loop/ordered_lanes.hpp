// An ordered loop on a device, with a thread for each iteration.
#pragma once

#include <tandem/detail/loop/order.hpp>
#include <tandem/detail/loop/order_waits.hpp>

namespace tandem::detail {

class ordered_lanes : ordered_warp {
 public:
  TANDEM_FN explicit ordered_lanes(gpu::order_board board) : ordered_warp(board) {}

  template <class Predecessors, class Body>
  TANDEM_FN void run(std::size_t n, Predecessors predecessors, Body body) {
    for (;;) {
      const gpu::word group = draw();
      const std::size_t first = group * lanes(), i = first + lane_;
      if (first >= n) return;
      const bool has_iteration = lane_ < lanes() && lane_ < n - first;
      needs own{awaited_marks<8>(board_), 0, first, 0};
      const bool goes_on = !has_iteration || list_needs(i, first, predecessors, own);
      gpu::sync_lanes();
      if (gpu::machine::vote(!goes_on) != 0 || !await_mark(board_.mark_of_room(group), true)) return;
      // Until the first lane may be ready, the whole warp polls one word, and slowly while that is far off.
      const std::size_t oldest = least(own.oldest),
                        first_ready = least(has_iteration && own.lanes == 0 ? own.after_newest : first);
      if (oldest != first && !await_mark(mark_of(oldest), true)) return;
      if (first_ready != 0 && !await_mark(mark_of(first_ready - 1), false)) return;
      if (!run_group(group, own, has_iteration, body)) return;
    }
  }

 private:
  // What one lane waits for.
  struct needs {
    awaited_marks<8> outside;
    unsigned lanes;
    std::size_t oldest, after_newest;  // of those outside its group
  };

  // Returns false if the loop is abandoned.
  template <class Predecessors>
  TANDEM_FN bool list_needs(std::size_t i, std::size_t first, Predecessors predecessors, needs& own) const {
    return are_over(i, predecessors(i), [&](std::size_t j) {
      if (j >= first) {
        own.lanes |= 1U << (j - first);
        return true;
      }
      if (j < own.oldest) own.oldest = j;
      if (j >= own.after_newest) own.after_newest = j + 1;
      return own.outside.add(mark_of(j));
    });
  }

  // In every round, the lanes whose predecessors are over run their iterations together. Returns false if the loop is
  // abandoned.
  template <class Body>
  TANDEM_FN bool run_group(gpu::word group, needs& own, bool waits, Body& body) {
    unsigned over = ~gpu::machine::vote(waits);
    for (bool waits_outside = waits; over != gpu::order_board::all_lanes;) {
      if (waits_outside) waits_outside = !own.outside.are_shown();
      const bool is_ready = waits && !waits_outside && (own.lanes & ~over) == 0;
      const unsigned ready = gpu::machine::vote(is_ready);
      if (gives_up()) return false;
      if (ready == 0) {
        if (!TANDEM_DEVICE_PASS) gpu::machine::pause();
        continue;
      }
      gpu::machine::end_polling();
      if (is_ready) body(group * lanes() + lane_);
      waits = waits && !is_ready;
      over |= ready;
      publish(group, over);
    }
    return true;
  }
};

}  // namespace tandem::detail
