// An ordered loop on a device. See gpu/order.hpp for how its iterations are shared out.
#pragma once

#include <tandem/detail/call.hpp>
#include <tandem/detail/loop/grid.hpp>
#include <tandem/detail/loop/order.hpp>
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
class ordered_lanes {
 public:
  TANDEM_FN explicit ordered_lanes(gpu::order_board board) : board_(board) {}

  template <class Predecessors, class Body>
  TANDEM_FN void run(std::size_t n, Predecessors predecessors, Body body) {
    for (;;) {
      gpu::sync_lanes();  // see is_first_thread()
      const gpu::word group = of_lane(lane_ == 0 ? board_.draw() : 0, 0);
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

  TANDEM_FN static unsigned lanes() {
    return gpu::machine::warp_size() < gpu::order_board::most_lanes ? gpu::machine::warp_size()
                                                                    : gpu::order_board::most_lanes;
  }
  TANDEM_FN gpu::order_board::mark mark_of(std::size_t i) const {
    return board_.mark_of(i / lanes(), 1U << i % lanes());
  }

  // Returns false if the loop is abandoned.
  template <class Predecessors>
  TANDEM_FN bool list_needs(std::size_t i, std::size_t first, Predecessors predecessors, needs& own) const {
    std::size_t passed = 0;
    return are_over(i, predecessors(i), passed, [&](std::size_t j) {
      if (j >= first) {
        own.lanes |= 1U << (j - first);
        return true;
      }
      if (j < own.oldest) own.oldest = j;
      if (j >= own.after_newest) own.after_newest = j + 1;
      return own.outside.add(mark_of(j));
    });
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
      gpu::sync_lanes();
      if (lane_ == 0) board_.publish(group, over);
      gpu::sync_lanes();
    }
    return true;
  }

  const gpu::order_board board_;
  const unsigned lane_ = gpu::machine::rank() % gpu::machine::warp_size();
  unsigned polls_ = 0;
};

// A team runs each iteration, and its first thread does the waiting. bind(i) returns the iteration as a function, and
// is called before the wait. No more than `width` iterations can run at once.
template <class Predecessors, class Bind>
TANDEM_FN void run_in_order_by_teams(team& members, std::size_t n, std::size_t width, Predecessors predecessors,
                                     Bind bind) {
  using gpu::order_board;
  const order_board board = order_board::open();
  // As many again can be waiting for their turn. More would only take the time of those that run.
  if (gpu::team_in_grid::of(team_access::place_of(members)).index / 2 >= width) return;
  const auto await = [&](std::size_t i) {
    awaited_marks<3> earlier(board);
    std::size_t passed = 0;
    const bool goes_on =
        !order_board::is_abandoned() && earlier.add(board.mark_of_room(i)) &&
        are_over(i, predecessors(i), passed, [&](std::size_t j) { return earlier.add(board.mark_of(j, 1)); }) &&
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
    if (i >= n) return;
    const auto iteration = bind(i);
    if (!team_access::broadcast(members, [&] { return await(i); })) return;
    team_access::lend_scratch(members, iteration);
    members.sync();
  }
}

// The device's side of an ordered_work. Its arguments are a header, the body's call, then that of the predecessors.
template <class Format, class OrderFormat, std::size_t Rank, bool Team>
struct device_ordered_loop {
  using callable = typename Format::callable;

  struct header {
    std::size_t size;
    diagonals shape;
    unsigned order_at;
  };

  static constexpr std::size_t alignment =
      Format::alignment > OrderFormat::alignment ? Format::alignment : OrderFormat::alignment;
  static constexpr std::size_t call_at = round_up(sizeof(header), alignment);
  static constexpr unsigned team_size = Team ? team_size_of<callable>() : 256;
  static constexpr std::size_t scratch_size = Team ? scratch_size_of<callable>() : 0;
  static constexpr std::size_t team_memory = Team ? scratch_size + gpu::reduce_bytes : 0;
  static constexpr bool is_team = true, is_heavy = exceeds_workers<callable, team_size>, is_grid = true;

  TANDEM_FN static void execute(const void* args, void*, bool is_in_launch) {
    if (!is_in_launch || gpu::await_turn([] {})) with_indices(args, is_in_launch, std::make_index_sequence<Rank>{});
  }

  // Returns fn(indices...) for iteration i.
  template <class Fn>
  TANDEM_FN static auto visit(const diagonals& shape, std::size_t i, Fn fn) {
    if constexpr (Rank == 1) {
      return fn(i);
    } else {
      const diagonals::cell at = shape.cell_of(i);
      return fn(at.row, at.column);
    }
  }

 private:
  template <std::size_t... K>
  TANDEM_FN static void with_indices(const void* args, [[maybe_unused]] bool is_in_launch, std::index_sequence<K...>) {
    const header loop = *static_cast<const header*>(args);
    const void* const call = static_cast<const char*>(args) + call_at;
    OrderFormat::template lend<std::size_t>(
        static_cast<const char*>(args) + loop.order_at, [&](auto& order, auto&&... given) {
          (fetch_result(given), ...);
          const auto predecessors = [&](std::size_t i) { return order(i, for_iteration(given)...); };
          if constexpr (Team) {
            team members = team_access::on_device<team_size>(scratch_size, is_in_launch);
            Format::template lend<team&, decltype(K)...>(call, [&](auto& fn, auto&&... arguments) {
              (fetch_result(arguments), ...);
              const std::size_t width = Rank == 1 ? loop.size : loop.shape.shorter();
              run_in_order_by_teams(members, loop.size, width, predecessors, [&](std::size_t i) {
                return visit(loop.shape, i, [&](auto... at) {
                  return [&, at...] { fn(members, at..., for_iteration(arguments, at...)...); };
                });
              });
            });
          } else {
            Format::template lend<decltype(K)...>(call, [&](auto& fn, auto&&... arguments) {
              (fetch_result(arguments), ...);
              ordered_lanes(gpu::order_board::open()).run(loop.size, predecessors, [&](std::size_t i) {
                visit(loop.shape, i, [&](auto... at) { fn(at..., for_iteration(arguments, at...)...); });
              });
            });
          }
        });
  }
};

}  // namespace tandem::detail
