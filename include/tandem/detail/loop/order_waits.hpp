// How threads and warps on a device wait for the earlier iterations of an ordered loop.
#pragma once

#include <tandem/gpu/order.hpp>

namespace tandem::detail {

// How often a waiter looks whether the loop has failed.
inline constexpr unsigned polls_between_looks = 64;

// One thread's wait for words of the board. It keeps a few in registers and polls those together, since each poll is a
// trip to memory.
template <unsigned Room>
class awaited_marks {
 public:
  TANDEM_FN explicit awaited_marks(const gpu::order_board& board) : board_(board) {}

  // Without room it waits for the first that was added. Returns false if the loop is abandoned meanwhile.
  TANDEM_FN bool add(gpu::order_board::mark next) {
    if (marks_[0].lap != 0 && !await([&] { return board_.shows(marks_[0]); })) return false;
    for (unsigned k = 0; k + 1 < Room; ++k) marks_[k] = marks_[k + 1];
    marks_[Room - 1] = next;
    return true;
  }

  // Those that are shown are not asked for again, since many warps poll the same few words.
  TANDEM_FN bool are_shown() {
    gpu::word seen[Room];
    for (unsigned k = 0; k < Room; ++k) seen[k] = marks_[k].lap != 0 ? board_.poll(marks_[k]) : ~gpu::word{0};
    unsigned left = 0;
    for (unsigned k = 0; k < Room; ++k) {
      if (marks_[k].is_in(seen[k])) marks_[k].lap = 0;
      left |= marks_[k].lap;
    }
    return left == 0;
  }

  // Returns false if the loop is abandoned first.
  template <class IsOver>
  TANDEM_FN static bool await(IsOver is_over) {
    for (unsigned polls = 1; !is_over(); ++polls) {
      if (polls % polls_between_looks == 0 && gpu::order_board::is_abandoned()) return false;
      if (!TANDEM_DEVICE_PASS || polls > polls_between_looks) gpu::machine::pause();
    }
    return true;
  }

 private:
  const gpu::order_board& board_;
  gpu::order_board::mark marks_[Room]{};
};

// The lanes of one warp, which run a group of iterations at a time. All of them make the same calls.
class ordered_warp {
 protected:
  TANDEM_FN explicit ordered_warp(gpu::order_board board) : board_(board) {}

  TANDEM_FN static unsigned lanes() {
    return gpu::machine::warp_size() < gpu::order_board::most_lanes ? gpu::machine::warp_size()
                                                                    : gpu::order_board::most_lanes;
  }
  TANDEM_FN gpu::order_board::mark mark_of(std::size_t i) const {
    return board_.mark_of(i / lanes(), 1U << i % lanes());
  }

  TANDEM_FN gpu::word draw() const {
    gpu::sync_lanes();  // see is_first_thread()
    return of_lane(lane_ == 0 ? board_.draw() : 0, 0);
  }
  TANDEM_FN void publish(gpu::word group, unsigned over) const {
    gpu::sync_lanes();
    if (lane_ == 0) board_.publish(group, over);
    gpu::sync_lanes();
  }

  TANDEM_FN static gpu::word of_lane(gpu::word own, unsigned lane) {
    const gpu::word low = gpu::machine::shuffle(static_cast<unsigned>(own), lane);
    return gpu::word{gpu::machine::shuffle(static_cast<unsigned>(own >> 32), lane)} << 32 | low;
  }
  TANDEM_FN gpu::word least(gpu::word own) const {
    for (unsigned gap = 1; gap < gpu::machine::warp_size(); gap *= 2) {
      const gpu::word other = of_lane(own, lane_ ^ gap);
      own = other < own ? other : own;
    }
    return own;
  }

  TANDEM_FN bool gives_up() {
    return ++polls_ % polls_between_looks == 0 && gpu::machine::vote(gpu::order_board::is_abandoned()) != 0;
  }

  // Returns false if the loop is abandoned first.
  TANDEM_FN bool await_mark(gpu::order_board::mark wanted, bool is_far) {
    while (wanted.lap != 0 && gpu::machine::vote(!board_.shows(wanted)) != 0) {
      if (gives_up()) return false;
      if (is_far || !TANDEM_DEVICE_PASS) gpu::machine::pause();
    }
    return true;
  }

  const gpu::order_board board_;
  const unsigned lane_ = gpu::machine::rank() % gpu::machine::warp_size();
  unsigned polls_ = 0;
};

}  // namespace tandem::detail
