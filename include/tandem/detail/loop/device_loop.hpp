// The entry of a loop on a device: unpacks its arguments, waits for its predecessors, and runs the block's share.
#pragma once

#include <tandem/detail/call.hpp>
#include <tandem/detail/loop/grid.hpp>

namespace tandem::detail {

template <class Argument>
inline constexpr bool is_writable_view = false;
template <class T, access Access>
inline constexpr bool is_writable_view<view<T, Access>> = !std::is_const_v<T>;

template <class Format>
inline constexpr bool writes_views = false;
template <class Fn, class Indices, class Parameters, class... Packed>
inline constexpr bool writes_views<args_format<Fn, Indices, Parameters, Packed...>> = (is_writable_view<Packed> || ...);

// If the argument is tiles that a loop of n iterations only reads, this block's part of them.
template <class Argument>
TANDEM_FN void prefetch_tiles([[maybe_unused]] const Argument& all, [[maybe_unused]] std::size_t n) {
  if constexpr (is_read_tiles<Argument>) {
    const std::size_t wanted = n * all.shape.columns, count = wanted < all.whole.size() ? wanted : all.whole.size();
    if (all.is_in_device_memory) gpu::prefetch_by_grid(all.whole.data(), count * sizeof *all.whole.data());
  }
}

// The device's side of a loop_work. Its arguments are a header, the body's call, then `combine`.
template <class Format, class Space, class T, class Combine, bool Team, bool Reduces>
struct device_loop {
  using callable = typename Format::callable;

  struct header {
    typename Space::packed space;
    unsigned combine_at;
    T identity;
  };

  static constexpr std::size_t alignment = Format::alignment > portable_alignment<header, Combine>()
                                               ? Format::alignment
                                               : portable_alignment<header, Combine>();
  static constexpr std::size_t call_at = round_up(sizeof(header), alignment);
  static constexpr unsigned team_size = Team ? team_size_of<callable>() : 256;
  static constexpr std::size_t scratch_size = Team && scratch_size_of<callable>() > scratch_to_reduce<T>
                                                  ? scratch_size_of<callable>()
                                                  : scratch_to_reduce<T>;
  static constexpr std::size_t team_memory = Team      ? scratch_size + gpu::reduce_bytes
                                             : Reduces ? memory_to_reduce<T>
                                                       : 0;
  static constexpr std::size_t most_chunks = Reduces ? most_chunks_of(sizeof(T), Space::results == 0) : 0;
  static constexpr bool is_team = true, is_heavy = exceeds_workers<callable, team_size>, is_grid = true;
  static constexpr bool writes = writes_views<Format>;
  static constexpr bool has_one_pass = Reduces && !Team && writes && !is_heavy && Space::results == 0;

  TANDEM_FN static void execute(const void* args, void* result, bool is_in_launch) {
    with_indices(args, result, is_in_launch, std::make_index_sequence<Space::rank>{});
  }

 private:
  template <std::size_t... K>
  TANDEM_FN static void with_indices(const void* args, void* result, bool is_in_launch, std::index_sequence<K...>) {
    const gpu::start_gate gate(is_in_launch);
    // A length that a task computes is not there before the wait.
    if (Space::results != 0 && !gate.pass()) return;
    const auto indices = static_cast<const header*>(args)->space.indices();
    const auto start = [&](auto&... arguments) {
      const auto fetch = [&] { (fetch_result(arguments), ...); };
      if constexpr (Space::results == 0) {
        if (gate.will_wait()) (prefetch_tiles(arguments, indices.size), ...);
        return gate.pass(fetch);
      } else {
        return fetch(), true;
      }
    };
    const void* const call = static_cast<const char*>(args) + call_at;
    if constexpr (Team) {
      team members = team_access::on_device<team_size>(scratch_size, is_in_launch);
      Format::template lend<team&, decltype(K)...>(call, [&](auto& fn, auto&&... arguments) {
        run(
            args, result, is_in_launch, indices.size, [&] { return start(arguments...); },
            [&](std::size_t i) {
              return indices.visit(i,
                                   [&](auto... at) { return fn(members, at..., for_iteration(arguments, at...)...); });
            },
            members);
      });
    } else {
      Format::template lend<decltype(K)...>(call, [&](auto& fn, auto&&... arguments) {
        run(
            args, result, is_in_launch, indices.size, [&] { return start(arguments...); },
            [&](std::size_t i) {
              return indices.visit(i, [&](auto... at) { return fn(at..., for_iteration(arguments, at...)...); });
            });
      });
    }
  }

  template <class Start, class Body, class... Members>
  TANDEM_FN static void run([[maybe_unused]] const void* args, [[maybe_unused]] void* result,
                            [[maybe_unused]] bool is_in_launch, std::size_t n, Start start, Body body,
                            Members&... members) {
    if constexpr (!Reduces && Team) {
      for_each_by_teams(members..., n, body, start);
    } else if constexpr (!Reduces) {
      gpu::for_each_in_share(n, body, start);
    } else {
      const header& loop = *static_cast<const header*>(args);
      auto&& given = unpack_callable<Combine, T, T>(args, loop.combine_at);
      by_reference<std::remove_reference_t<decltype(given)>> combine{given};

      if constexpr (Team) {
        reduce_by_teams(members..., n, most_chunks, loop.identity, combine, result, body, start);
      } else {
        reduce_by_threads<writes, has_one_pass>(n, most_chunks, loop.identity, combine, result, body, start,
                                                is_in_launch);
      }
    }
  }

  // A team copies what combines, which must be cheap.
  template <class Given>
  struct by_reference {
    static constexpr bool commutative = commutes<Combine, T>;
    TANDEM_FN T operator()(const T& left, const T& right) const { return given(left, right); }
    Given& given;
  };
};

}  // namespace tandem::detail
