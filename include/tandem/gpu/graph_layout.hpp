// A recorded graph as it lies in device memory. graph.hpp runs it.
//
// A graph is a list of *regions*, which are its stretches without a branch. A region is a list of *nodes* in an order
// that respects their dependencies. A node is a batch or a grid, and has one *item* for each worker that runs it.
// An *activation* lasts from entering a region until leaving it. If a loop's body is a single region, all its
// iterations are *laps* of one activation, and overlap as far as their dependencies allow.
//
// One block holds a graph_state, the variables, the counters, the partial results, and then the *image*: the regions,
// and what they refer to. Fields that end in `_at` are offsets in that block.
#pragma once

#include <tandem/gpu/ring.hpp>

namespace tandem::detail::gpu {

// Each lap adds so much to a node's counter. A batch that stops early adds the steps that it ran.
inline constexpr word node_done = word{1} << 16;

// The words of a grid's node, from its counter on. A batch has only the counter.
inline constexpr unsigned node_opening_word = 2;  // for an ordered loop
inline constexpr unsigned node_laps_word = 16;    // and those after it: how many laps each share has run

struct graph_wait {
  std::uint32_t counter;    // an index among the counters
  std::uint32_t laps_back;  // 1 for a node of the lap before
};

// The arguments of a replay, which are the first of the graph's variables.
struct graph_arguments {
  alignas(args_alignment) unsigned char bytes[128];
};

// The word from which workers draw items. Its number counts items through all the laps of an activation.
struct graph_ticket {
  static constexpr unsigned number_bits = 30, region_bits = 16;
  static constexpr unsigned last_number = (1U << number_bits) - 1, most_regions = 1U << region_bits;
  static constexpr unsigned last_activation = (1U << (64 - number_bits - region_bits)) - 1;

  TANDEM_FN static graph_ticket from(word bits) {
    return {static_cast<unsigned>(bits >> (number_bits + region_bits)),
            static_cast<unsigned>(bits >> number_bits) % most_regions, static_cast<unsigned>(bits) & last_number};
  }
  TANDEM_FN word bits() const { return (word{activation} << region_bits | region) << number_bits | number; }
  // The greatest is that of the latest activation's earliest ticket. Doing this twice changes nothing.
  TANDEM_FN graph_ticket reversed() const { return {activation, region, last_number - number}; }

  unsigned activation, region, number;
};

// The word that says which items may run. It only grows until the graph is suspended.
struct graph_course {
  TANDEM_FN static graph_course from(word bits) {
    return {static_cast<unsigned>(bits >> 32), (bits >> 31 & 1U) != 0, static_cast<unsigned>(bits) & 0x7fffffffU};
  }
  TANDEM_FN word bits() const { return word{activation} << 32 | word{is_final} << 31 | laps; }

  unsigned activation;
  bool is_final;  // this activation has no further laps
  unsigned laps;
};

// Zero before the first replay.
struct graph_state {
  alignas(line_bytes) word tickets;
  alignas(line_bytes) word course;
  alignas(line_bytes) word given_up;  // the greatest graph_ticket::reversed() that was drawn and not run, or 0
  word rechecked;  // the number at which the graph resumed, plus the tickets drawn again and looked at since

  // The rest is written only by the worker that opens a packet or changes regions.
  alignas(line_bytes) opening opened;
  word replay, version;  // the last that were opened
  word drawn_before;     // tickets of activation 1 below this number may have run before a suspension
  word tasks_run;        // by the activations that are over
};

// The next three are for a graph that runs as launches: see graph_launch.hpp.
struct graph_opening {
  graph_arguments arguments;
  unsigned char* variables;  // null if it has no parameters
  unsigned turn;             // of its first region
};

// The steps of some one-thread tasks follow it.
struct alignas(args_alignment) graph_steps {
  const bool* condition;  // null if the region has no branch
  unsigned steps;
  bool ends_region;
  unsigned region_tasks;
  unsigned next[2];  // turns; the second if the condition holds
};

// The word that tells the host how far a stream's graphs have come.
struct stream_course {
  static constexpr unsigned turn_bits = graph_ticket::region_bits + 2;

  TANDEM_FN static stream_course from(word bits) {
    return {bits >> turn_bits, static_cast<unsigned>(bits) % (1U << turn_bits)};
  }
  TANDEM_FN word bits() const { return lists_run << turn_bits | turn; }
  TANDEM_FN static word wrapped(word lists) { return lists << turn_bits >> turn_bits; }

  word lists_run;
  unsigned turn;
};

// The arguments of a replay's packet.
struct graph_args {
  unsigned char* block;  // null if the packet should come back at once
  const void* image;     // in host memory, for a block that does not have this version yet
  word* tasks_run;       // in host memory
  word replay;           // tells a new replay from a suspended one
  word version;
  std::uint32_t counters_at, image_at, image_bytes;
  graph_arguments arguments;
};
static_assert(sizeof(graph_args) <= inline_grid_bytes,
              "a worker stages the graph's own tasks where a payload would be");

}  // namespace tandem::detail::gpu
