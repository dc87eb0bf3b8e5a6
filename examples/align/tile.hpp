// Smith-Waterman on one tile of the table of scores, which has a row for each letter of one sequence and a column for
// each letter of the other. The table is never stored: each row and each column keeps only its latest score.
#pragma once

#include <tandem/tandem.hpp>

#include <algorithm>

namespace align {

inline constexpr int match = 2, mismatch = -3, gap = -5;
inline constexpr unsigned strip_height = 4, strips_in_tile = 32;
inline constexpr unsigned tile_height = strip_height * strips_in_tile, tile_width = 128;

// A few rows, which one thread keeps in registers while it moves along them.
struct strip {
  int letters[strip_height], scores[strip_height];
  int above, best;  // the score over scores[0], and the highest so far

  // Moves on to the next column, given its letter and its score just over the strip.
  TANDEM_FN void advance(int letter, int up) {
    int diagonal = above;
    above = up;
    for (unsigned row = 0; row < strip_height; ++row) {
      const int paired = diagonal + (letters[row] == letter ? match : mismatch);
      diagonal = scores[row];
      up = scores[row] = std::max(std::max(std::max(paired, 0), diagonal + gap), up + gap);
      best = std::max(best, up);
    }
  }
};

struct alignas(8) column {
  int letter, score;
};

// For one thread.
TANDEM_FN inline void sweep_alone(strip* strips, column* columns) {
  for (unsigned i = 0; i < strips_in_tile; ++i) {
    strip own = strips[i];
    for (unsigned j = 0; j < tile_width; ++j) {
      own.advance(columns[j].letter, columns[j].score);
      columns[j].score = own.scores[strip_height - 1];
    }
    strips[i] = own;
  }
}

// Each lane takes a strip, and runs one column behind the lane above, from which it gets the scores over its own.
// `near` is fast memory for the tile's columns.
template <class Warp>
TANDEM_FN void sweep_together(const Warp& warp, strip* strips, column* columns, column* near) {
  const unsigned lane = warp.lane(), lanes = warp.size() < strips_in_tile ? warp.size() : strips_in_tile;
  for (unsigned first = 0; first < strips_in_tile; first += lanes) {
    strip own = lane < lanes ? strips[first + lane] : strip{};
    warp.for_each(tile_width, [&](std::size_t j) { near[j] = columns[j]; });
    column next = near[0];  // read a step ahead, so that no step waits for it
#if defined(__CUDA_ARCH__)
#pragma unroll 4
#endif
    for (unsigned step = 0; step < tile_width + lanes - 1; ++step) {
      const unsigned j = step - lane;  // wraps around until the lane's turn comes
      const column here = next;
      next = near[(j + 1) % tile_width];
      const int passed = warp.shuffle(own.scores[strip_height - 1], lane - 1);
      // A lane outside the tile computes too, since a branch around this would take longer.
      strip moved = own;
      moved.advance(here.letter, lane == 0 ? here.score : passed);
      if (j < tile_width) own = moved;
      if (j < tile_width && lane == lanes - 1) near[j].score = moved.scores[strip_height - 1];
    }
    if (lane < lanes) strips[first + lane] = own;
    warp.sync();
    warp.for_each(tile_width, [&](std::size_t j) { columns[j] = near[j]; });
  }
}

struct score_tile {
  static constexpr unsigned team_size = 32;
  static constexpr std::size_t scratch_size = tile_width * sizeof(column);

  TANDEM_FN void operator()(tandem::team& team, std::size_t down, std::size_t across, tandem::inout<strip> all_strips,
                            tandem::inout<column> all_columns) const {
    strip* const strips = &all_strips[down * strips_in_tile];
    column* const columns = &all_columns[across * tile_width];
    column* const near = team.scratch<column>(tile_width).data();
    team.for_each_warp(1, [&](tandem::warp& warp, std::size_t) {
      if (warp.size() == 1) {
        sweep_alone(strips, columns);
      } else {
        sweep_together(warp, strips, columns, near);
      }
    });
  }
};

}  // namespace align
