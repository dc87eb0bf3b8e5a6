// How a loop's iterations are divided among the blocks and teams that run it as a grid.
//
// A reduction is cut into chunks by its length alone. A team folds each chunk, and one team then folds the chunks'
// results in order. So its bits do not depend on how many blocks there are, nor on which executor runs them.
#pragma once

#include <tandem/gpu/launch.hpp>
#include <tandem/gpu/start_gate.hpp>

namespace tandem::detail::gpu {

// Enough chunks to fill a large GPU several times over, and room for their results in a stream.
inline constexpr std::size_t most_chunks = 4096, launch_partial_bytes = std::size_t{256} << 10;
// On the resident workers they share a buffer with the result's copy.
inline constexpr std::size_t resident_partial_bytes = payload_bytes - line_bytes;
// A thread takes up to so many iterations before more blocks are asked for, and about so many blocks are resident.
inline constexpr unsigned iterations_per_thread = 4;
inline constexpr std::size_t usual_blocks = 224;
// In a reduction it takes as many times more while that leaves enough blocks to fill a large GPU.
inline constexpr std::size_t ample_blocks = 1536;

// The chunks of one reduction: 2^shift iterations each, but for the last.
struct chunking {
  unsigned shift;
  unsigned count;  // at least 1

  // `unit` is how many iterations a team runs side by side: its width, which is a power of two, or 1 if it runs each
  // together. If the body `writes`, a thread's iterations cannot overlap, so it gets fewer.
  TANDEM_FN static chunking of(std::size_t n, unsigned unit, std::size_t most, bool writes = false) {
    const std::size_t last = n != 0 ? n - 1 : 0;
    const unsigned least = log2_of(unit);
    unsigned shift = least;
    if (unit != 1) {
      const std::size_t rows = last >> least;
      if (rows < iterations_per_thread) return {least + 2, 1};
      const std::size_t enough = writes ? 2 * usual_blocks : usual_blocks;
      shift += unsigned{rows >= enough} + unsigned{rows >= 2 * enough} + unsigned{rows >= 4 * ample_blocks} +
               unsigned{rows >= 8 * ample_blocks};
    }
    while (shift < 63 && last >> shift >= most) ++shift;
    return {shift, most > 1 ? static_cast<unsigned>(last >> shift) + 1 : 1};
  }

  // A block of threads looks for a cancellation after each piece of a long chunk.
  static constexpr unsigned piece_shift = 20;
  TANDEM_FN bool is_in_pieces() const { return shift > piece_shift; }

  TANDEM_FN std::size_t begin(std::size_t chunk) const { return chunk << shift; }
  TANDEM_FN std::size_t size(std::size_t chunk, std::size_t n) const {
    return chunk + 1 == count ? n - begin(chunk) : std::size_t{1} << shift;
  }
};

// Each block of a grid prefetches its part of so many bytes, but not more than a cache would keep until they are read.
TANDEM_FN inline void prefetch_by_grid(const void* data, std::size_t bytes) {
  constexpr std::size_t step = line_bytes, most = 16U << 20;
  const worker_state& self = machine::state();
  const std::size_t end = bytes < most ? bytes : most, row = machine::threads() * step;

  TANDEM_NO_UNROLL
  for (std::size_t at = self.share * row + machine::rank() * step; at < end; at += self.shares * row)
    machine::prefetch(static_cast<const char*>(data) + at);
}

// What a loop calls just before its first iteration, with all the threads of its block. It returns whether to go on.
struct start_at_once {
  TANDEM_FN bool operator()() const { return true; }
};

// Calls body(i) for the calling thread's part of [0, n). Blocks take tiles in turn, so that neighbouring threads touch
// neighbouring elements. A tile has four iterations a thread, or in the last round as few as will do. If half
// or a quarter of each block's threads are enough for the whole loop, it has only so many.
template <class Body, class Start = start_at_once>
TANDEM_FN void for_each_in_share(std::size_t n, Body body, Start start = {}) {
  const worker_state& self = machine::state();
  const unsigned threads = machine::full_threads(), whole_tile = iterations_per_thread * threads, share = self.share;
  const std::size_t row = std::size_t{threads} * self.shares;
  std::size_t round = 0, first = 0;
  unsigned count = 0;
  const auto take_tile = [&](unsigned halvings) {
    const std::size_t left = n - round;
    const unsigned rows = 1U + unsigned{left > row} + unsigned{left > 2 * row} + unsigned{left > 3 * row};
    const unsigned tile = threads * rows >> halvings;
    const std::size_t skipped = std::size_t{tile} * share;
    first = round + skipped;
    count = skipped >= left ? 0 : left - skipped < tile ? static_cast<unsigned>(left - skipped) : tile;
  };
  take_tile(unsigned{n <= row / 2} + unsigned{n <= row / 4});
  count = machine::computed_now(count);
  if (!start()) return;
  TANDEM_NO_UNROLL
  for (unsigned tiles = 0;; round += iterations_per_thread * row, take_tile(0)) {
    if (count == whole_tile) {
      // The compiler unrolls this if the body is small, and then overlaps its loads.
      for (unsigned k = 0; k < iterations_per_thread; ++k) body(first + machine::rank() + std::size_t{k} * threads);
    } else {
      TANDEM_NO_UNROLL
      for (unsigned k = machine::rank(); k < count; k += threads) body(first + k);
    }
    if (n - round <= iterations_per_thread * row || (++tiles % 16 == 0 && is_stopped(self))) return;
  }
}

// The caller's team among all those of the grid. Few iterations are so spread over all the blocks.
struct team_in_grid {
  unsigned index, count;

  TANDEM_FN static team_in_grid of(team_place place) {
    const worker_state& self = machine::state();
    const unsigned teams = place.is_whole_block || place.is_in_launch ? 1 : machine::threads() >> log2_of(place.width);
    return {place.team * self.shares + self.share, self.shares * teams};
  }
};

// For all the threads of a team, between two pieces of its work. A team in a launch is its whole block.
TANDEM_FN inline bool team_is_stopped() {
  const worker_state& self = machine::state();
  return self.terms.host == nullptr && machine::any(is_first_thread() && is_stopped(self));
}

}  // namespace tandem::detail::gpu
