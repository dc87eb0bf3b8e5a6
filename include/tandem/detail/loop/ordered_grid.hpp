// The entry of an ordered loop on a device. See gpu/order.hpp for how its iterations are shared out.
#pragma once

#include <tandem/detail/call.hpp>
#include <tandem/detail/loop/ordered_lanes.hpp>
#include <tandem/detail/loop/ordered_teams.hpp>
#include <tandem/detail/loop/recurrence_lanes.hpp>

namespace tandem::detail {

// The device's side of an ordered_work. Its arguments are a header, the body's call, then that of the predecessors.
template <class Format, class OrderFormat, std::size_t Rank, bool Team, bool Recurrence>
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
              const auto body = [&](auto... at) { fn(members, at..., for_iteration(arguments, at...)...); };
              if constexpr (Rank == 2) {
                run_wavefront_by_teams(members, loop.shape, body);
              } else {
                run_in_order_by_teams(members, loop.size, predecessors, body);
              }
            });
          } else if constexpr (Recurrence) {
            Format::template lend<std::size_t>(call, [&](auto& fn, auto results, auto&&... arguments) {
              (fetch_result(arguments), ...);
              const auto body = [&](std::size_t i, const auto& values) {
                return fn(i, values, for_iteration(arguments, i)...);
              };
              recurrence_lanes(gpu::order_board::open(), results.data(), predecessors, body).run(loop.size);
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
