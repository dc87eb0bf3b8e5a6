// An ordered loop on a device, with a team for each iteration.
#pragma once

#include <tandem/detail/loop/grid.hpp>
#include <tandem/detail/loop/order.hpp>
#include <tandem/detail/loop/order_waits.hpp>

namespace tandem::detail {

// A team runs each iteration, and its first thread does the waiting.
template <class Predecessors, class Body>
TANDEM_FN void run_in_order_by_teams(team& members, std::size_t n, Predecessors predecessors, Body body) {
  using gpu::order_board;
  const order_board board = order_board::open();
  const auto await = [&](std::size_t i) {
    awaited_marks<3> earlier(board);
    const bool goes_on =
        !order_board::is_abandoned() && earlier.add(board.mark_of_room(i)) &&
        are_over(i, predecessors(i), [&](std::size_t j) { return earlier.add(board.mark_of(j, 1)); }) &&
        earlier.await([&] { return earlier.are_shown(); });
    gpu::machine::end_polling();
    return goes_on;
  };
  // The first thread publishes and draws in one stretch: see is_first_thread().
  for (std::size_t i = n;;) {
    i = team_access::broadcast(members, [&]() -> std::size_t {
      if (i != n) board.publish(i, order_board::all_lanes);
      return board.draw();
    });
    if (i >= n || !team_access::broadcast(members, [&] { return await(i); })) return;
    team_access::lend_scratch(members, [&] { body(i); });
    members.sync();
  }
}

// A team draws a row and runs body(row, column) along it, so only the cell above is another team's.
template <class Body>
TANDEM_FN void run_wavefront_by_teams(team& members, diagonals shape, Body body) {
  using gpu::order_board;
  const order_board board = order_board::open();
  // As many again can be waiting for their turn. More would only take the time of those that run.
  const unsigned index = gpu::team_in_grid::of(team_access::place_of(members)).index;
  if (team_access::any(members, index / 2 >= shape.shorter())) return;
  const bool leads = team_access::place_of(members).rank == 0;
  unsigned polls = 0;
  // All threads go round this loop. If the first did so alone, the compiler would guard each shuffle in the body.
  const auto await = [&](std::size_t row, gpu::word cells) {
    const gpu::word& reached = board.word_of_row(row);
    for (unsigned tries = 0;; ++tries) {
      const gpu::word seen = leads ? gpu::machine::poll(reached) : 0;  // pairs with the release below
      if (++polls % 8 == 0 && team_access::any(members, leads && order_board::is_abandoned())) return false;
      if (leads && seen >= cells) gpu::machine::end_polling();
      if (team_access::any(members, leads && seen >= cells)) return true;
      if (!TANDEM_DEVICE_PASS || tries > polls_between_looks) gpu::machine::pause();
    }
  };
  for (const std::size_t columns = shape.columns, window = board.window();;) {
    const std::size_t row = team_access::broadcast(members, [&] { return board.draw(); });
    if (team_access::any(members, row >= shape.rows)) return;
    if (!await(row, row >= window ? (row - window + 1) * columns : 0)) return;  // the row that had the word
    for (std::size_t column = 0; column < columns; ++column) {
      if (!await(row - 1, row != 0 ? (row - 1) * columns + column + 1 : 0)) return;
      team_access::lend_scratch(members, [&] { body(row, column); });
      members.sync();
      if (leads) gpu::machine::max_release(board.word_of_row(row), row * columns + column + 1);
      members.sync();  // see is_first_thread()
    }
  }
}

}  // namespace tandem::detail
