// Counts the ways to place n queens that do not attack each other, with a task for each placement in the first rows.
#pragma once

#include <tandem/spawn.hpp>

#include <cstdint>

namespace queens {

using count = std::uint64_t;

// Each mask has a bit for each square of the next row.
struct board {
  std::uint32_t free_columns, left_diagonals = 0, right_diagonals = 0;

  TANDEM_FN std::uint32_t safe_squares() const { return free_columns & ~(left_diagonals | right_diagonals); }
  TANDEM_FN board with_queen(std::uint32_t square) const {
    return {free_columns ^ square, (left_diagonals | square) << 1, (right_diagonals | square) >> 1};
  }
};

inline constexpr unsigned largest = 27;  // the largest board whose count is known

TANDEM_FN inline std::uint32_t lowest_bit(std::uint32_t mask) { return mask & (0 - mask); }

// Backtracks in a loop, since recursion is slow on a GPU.
struct finish_board {
  TANDEM_FN count operator()(board start) const {
    if (start.free_columns == 0) return 1;
    struct choice {
      board before;
      std::uint32_t untried;
    } earlier[largest], now{start, start.safe_squares()};
    count found = 0;
    for (unsigned depth = 0; now.untried != 0 || depth != 0;) {
      if (now.untried == 0) now = earlier[--depth];
      const std::uint32_t square = lowest_bit(now.untried);
      const board next = now.before.with_queen(square);
      now.untried ^= square;
      found += next.free_columns == 0;
      if (next.safe_squares() == 0) continue;
      if (now.untried != 0) earlier[depth++] = now;
      now = {next, next.safe_squares()};
    }
    return found;
  }
};

// Counts the solutions that have their next queen on one of `squares`.
struct place_queen {
  TANDEM_FN tandem::outcome<count> operator()(tandem::spawner<place_queen, finish_board, tandem::sum<count>>& spawn,
                                              board now, std::uint32_t squares, unsigned rows) const {
    if (now.free_columns == 0) return 1;
    for (unsigned child = 1; squares != 0 && child < spawn.most_children; ++child, squares &= squares - 1) {
      const board next = now.with_queen(lowest_bit(squares));
      rows > 1 ? spawn(place_queen{}, next, next.safe_squares(), rows - 1) : spawn(finish_board{}, next);
    }
    if (squares != 0) spawn(*this, now, squares, rows);
    return spawn.then(tandem::sum<count>{});
  }
};

// Tasks place the queens of all but the last `serial_rows`, and at least of the first.
template <class Policy>
tandem::task<count> solve(tandem::runtime& rt, const Policy& policy, unsigned n, unsigned serial_rows = 9) {
  const board empty{(1U << n) - 1};
  const unsigned rows = n > serial_rows ? n - serial_rows : 1;
  return tandem::spawn(rt, policy.named("queens"), place_queen{}, empty, empty.safe_squares(), rows);
}

}  // namespace queens
