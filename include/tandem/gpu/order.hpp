// How the teams or warps of a grid share an ordered loop.
//
// They draw *groups* of consecutive iterations from a counter: a team one iteration, and a warp one for each lane. A
// ring of words says which iterations are over. Each word belongs to one group at a time, and only grows.
//
// Invariant: an iteration waits only for earlier ones, and groups are drawn in order by threads that are running. So
// the oldest can always run, however few blocks have started. No lane ever spins for another of its warp, since those
// of an AMD wave cannot wait for each other.
#pragma once

#include <tandem/gpu/graph_layout.hpp>
#include <tandem/gpu/launch.hpp>
#include <tandem/gpu/opening.hpp>

namespace tandem::detail::gpu {

// How many groups may be unfinished. The first fits where a packet keeps partial results.
inline constexpr unsigned resident_order_window = 512, launch_order_window = 8192;
inline constexpr unsigned order_counter_words = line_bytes / sizeof(word);
inline constexpr std::size_t resident_order_bytes = (order_counter_words + resident_order_window) * sizeof(word);

class order_board {
 public:
  static constexpr unsigned most_lanes = 32, all_lanes = ~0U;

  // For all the threads of a block.
  TANDEM_FN static order_board open() {
    const worker_state& self = machine::state();
    const bool is_launch = self.terms.host == nullptr;
    const order_board board(static_cast<word*>(self.partials), is_launch ? launch_order_window : resident_order_window);
    opening* words = nullptr;
    word token = 0;
    if (is_launch) {
      words = &self.terms.launch.control->opened;
      if (is_first_thread()) token = arrive(self.terms.launch.control->arrivals, self.shares);
    } else if (serves_graph(self)) {
      words = reinterpret_cast<opening*>(self.node_words + node_opening_word);
      token = self.lap + 1;
    } else {
      words = &self.terms.device->openings[self.batch.buffer];
      token = self.ticket + 1;
    }
    open_once(*words, token, [&] { clear_words(board.words_, order_counter_words + board.window_); });
    return board;
  }

  TANDEM_FN word draw() const { return machine::add_relaxed(words_[0]); }

  // How many of a recurrence's first tickets are done with.
  TANDEM_FN word& prepared() const { return words_[1]; }

  // What a word must show for some lanes of a group to be over. By default it asks for nothing.
  struct mark {
    TANDEM_FN bool is_in(word seen) const { return (seen | other_lanes) >= (word{lap} << 32 | all_lanes); }

    unsigned place = 0, lap = 0, other_lanes = all_lanes;
  };
  TANDEM_FN mark mark_of(word group, unsigned lanes) const {
    return {static_cast<unsigned>(group) & (window_ - 1), static_cast<unsigned>(bits(group, 0) >> 32), ~lanes};
  }
  // For the group that had the word before.
  TANDEM_FN mark mark_of_room(word group) const {
    return group < window_ ? mark{} : mark_of(group - window_, all_lanes);
  }

  // The caller follows these with machine::end_polling(). They pair with publish().
  TANDEM_FN word poll(mark wanted) const { return machine::poll(words_[order_counter_words + wanted.place]); }
  TANDEM_FN bool shows(mark wanted) const { return wanted.is_in(poll(wanted)); }

  // `lanes` are all of the group's that are over, or have no iteration.
  TANDEM_FN void publish(word group, unsigned lanes) const { machine::max_release(word_of(group), bits(group, lanes)); }

  // A wavefront of teams uses the words otherwise: a group is a row, and its word counts the cells up to the last that
  // is over, row by row. Neighbouring rows are in different cache lines.
  TANDEM_FN word& word_of_row(word row) const { return word_of(row * (order_counter_words + 1)); }
  TANDEM_FN unsigned window() const { return window_; }

  // Whether an iteration has failed or the loop is cancelled, so that some may never be over.
  TANDEM_FN static bool is_abandoned() {
    const worker_state& self = machine::state();
    return self.terms.host == nullptr ? is_stopped(self) : packet_has_failed(self);
  }

 private:
  TANDEM_FN order_board(word* words, unsigned window) : words_(words), window_(window) {}

  // For one thread of each block. Returns the loop's number in its stream, which the last block moves on.
  TANDEM_FN static word arrive(word& arrivals, unsigned blocks) {
    const word before = machine::add_relaxed(arrivals);
    if (static_cast<unsigned>(before) + 1 == blocks) machine::add_relaxed(arrivals, (word{1} << 32) - blocks);
    return (before >> 32) + 1;
  }

  TANDEM_FN word& word_of(word group) const { return words_[order_counter_words + (group & (window_ - 1))]; }
  TANDEM_FN word bits(word group, unsigned lanes) const { return ((group >> log2_of(window_)) + 1) << 32 | lanes; }

  word* words_;
  unsigned window_;
};

}  // namespace tandem::detail::gpu
