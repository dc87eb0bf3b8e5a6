// A loop on a device, where it is one task that many blocks run. See gpu/grid.hpp for how it is divided.
#pragma once

#include <tandem/gpu/grid.hpp>
#include <tandem/team.hpp>
#if !defined(TANDEM_MINIMAL_STD)
#include <tandem/detail/call.hpp>
#endif

namespace tandem::detail {

// The fast memory that a reduction needs besides gpu::reduce_bytes, if its body takes no team.
template <class T>
inline constexpr std::size_t scratch_to_reduce = sizeof(T) <= largest_shuffled ? 0 : gpu::scratch_bytes;

// A loop whose length is not known at submission must fit either executor, whatever that length is.
TANDEM_FN constexpr std::size_t most_chunks_of(std::size_t value_bytes, bool has_fixed_length) {
  const std::size_t fitting =
      (has_fixed_length ? gpu::launch_partial_bytes : gpu::resident_partial_bytes) / value_bytes;
  return fitting == 0 ? 1 : fitting < gpu::most_chunks ? fitting : gpu::most_chunks;
}

// Calls body(i) on the whole team, for its part of [0, n).
template <class Body>
TANDEM_FN void for_each_by_teams(team& members, std::size_t n, Body body) {
  const auto own = gpu::team_in_grid::of(team_access::place_of(members));
  for (std::size_t i = own.index; i < n; i += own.count) {
    team_access::lend_scratch(members, [&] { body(i); });
    if (n - i <= own.count) return;
    members.sync();
    if (gpu::team_is_stopped()) return;
  }
}

// One call of a reduction's entry: folds the team's chunks, or else the results of all chunks.
// fold_piece(first, count) gives every member the fold of so many iterations, at most `piece`.
template <class T, class Combine, class FoldPiece>
TANDEM_FN void reduce_chunks(team& members, std::size_t n, gpu::chunking chunks, std::size_t piece, const T& identity,
                             Combine& combine, void* result, FoldPiece fold_piece) {
  const gpu::worker_state& self = gpu::machine::state();
  const gpu::team_place place = team_access::place_of(members);
  T* const partials = static_cast<T*>(self.partials);
  if (self.folding != 0) {
    if (chunks.count == 1 || place.team != 0) return;
    const T total = members.reduce(chunks.count, identity, combine, [=](std::size_t i) { return partials[i]; });
    if (place.rank == 0) gpu::store_result(result, total);
    return;
  }
  const auto own = gpu::team_in_grid::of(place);
  TANDEM_NO_UNROLL
  for (unsigned chunk = own.index; chunk < chunks.count; chunk += own.count) {
    T total = identity;
    TANDEM_NO_UNROLL
    for (std::size_t first = chunks.begin(chunk), left = chunks.size(chunk, n); left != 0; first += piece) {
      total = combine(static_cast<T&&>(total), fold_piece(first, left < piece ? left : piece));
      left -= left < piece ? left : piece;
      if (left != 0 && gpu::team_is_stopped()) return;
    }
    if (place.rank != 0) continue;
    if (chunks.count == 1) {
      gpu::store_result(result, total);
    } else {
      ::new (partials + chunk) T(total);
    }
  }
}

// A thread runs each iteration, body(i).
template <bool Writes, class T, class Combine, class Body>
TANDEM_FN void reduce_by_threads(std::size_t n, std::size_t most_chunks, const T& identity, Combine& combine,
                                 void* result, Body body) {
  constexpr std::size_t piece = std::size_t{1} << 16;  // between two looks for a cancellation
  team members = team_access::on_device(scratch_to_reduce<T>);
  const auto chunks = gpu::chunking::of(n, gpu::machine::full_threads(), most_chunks);
  reduce_chunks(members, n, chunks, piece, identity, combine, result, [&](std::size_t first, std::size_t count) {
    const auto value = [&](std::size_t i) { return body(first + i); };
    using marked = std::conditional_t<Writes, one_at_a_time<std::remove_const_t<decltype(value)>>, decltype(value)>;
    return members.reduce(static_cast<unsigned>(count), identity, combine, marked{value});
  });
}

// A team runs each iteration, body(i).
template <class T, class Combine, class Body>
TANDEM_FN void reduce_by_teams(team& members, std::size_t n, std::size_t most_chunks, const T& identity,
                               Combine& combine, void* result, Body body) {
  reduce_chunks(members, n, gpu::chunking::of(n, 1, most_chunks), 1, identity, combine, result,
                [&](std::size_t i, std::size_t) {
                  T value = identity;
                  team_access::lend_scratch(members, [&] { value = body(i); });
                  members.sync();
                  return value;
                });
}

#if !defined(TANDEM_MINIMAL_STD)  // as in a kernel that is compiled at run time
template <class Argument>
inline constexpr bool is_writable_view = false;
template <class T, access Access>
inline constexpr bool is_writable_view<view<T, Access>> = !std::is_const_v<T>;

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
  static constexpr std::size_t team_memory = Team || Reduces ? scratch_size + gpu::reduce_bytes : 0;
  static constexpr std::size_t most_chunks = Reduces ? most_chunks_of(sizeof(T), Space::results == 0) : 0;
  static constexpr bool is_team = true, is_heavy = declares_heavy<callable>, is_grid = true;

  TANDEM_FN static void execute(const void* args, void* result) {
    with_indices(args, result, std::make_index_sequence<Space::rank>{});
  }

 private:
  template <std::size_t... K>
  TANDEM_FN static void with_indices(const void* args, void* result, std::index_sequence<K...>) {
    const auto indices = static_cast<const header*>(args)->space.indices();
    const void* const call = static_cast<const char*>(args) + call_at;
    if constexpr (Team) {
      team members = team_access::on_device<team_size>(scratch_size);
      Format::template lend<team&, decltype(K)...>(call, [&](auto& fn, const auto&... arguments) {
        run<true>(
            args, result, indices.size,
            [&](std::size_t i) {
              return indices.visit(i,
                                   [&](auto... at) { return fn(members, at..., for_iteration(arguments, at...)...); });
            },
            members);
      });
    } else {
      Format::template lend<decltype(K)...>(call, [&](auto& fn, const auto&... arguments) {
        run<(is_writable_view<std::remove_cvref_t<decltype(arguments)>> || ...)>(
            args, result, indices.size, [&](std::size_t i) {
              return indices.visit(i, [&](auto... at) { return fn(at..., for_iteration(arguments, at...)...); });
            });
      });
    }
  }

  template <bool Writes, class Body, class... Members>
  TANDEM_FN static void run([[maybe_unused]] const void* args, [[maybe_unused]] void* result, std::size_t n, Body body,
                            Members&... members) {
    if constexpr (!Reduces && Team) {
      for_each_by_teams(members..., n, body);
    } else if constexpr (!Reduces) {
      gpu::for_each_in_share(n, body);
    } else {
      const header& loop = *static_cast<const header*>(args);
      auto&& given = unpack_callable<Combine, T, T>(args, loop.combine_at);
      auto combine = combiner(given);

      if constexpr (Team) {
        reduce_by_teams(members..., n, most_chunks, loop.identity, combine, result, body);
      } else {
        reduce_by_threads<Writes>(n, most_chunks, loop.identity, combine, result, body);
      }
    }
  }

  // A team copies what combines, which must be cheap, and must keep the type by which a sum is known to commute.
  template <class Given>
  struct by_reference {
    TANDEM_FN T operator()(const T& left, const T& right) const { return given(left, right); }
    Given& given;
  };
  template <class Given>
  TANDEM_FN static auto combiner(Given& given) {
    if constexpr (commutes<Combine, T>) {
      return given;
    } else {
      return by_reference<Given>{given};
    }
  }
};
#endif

}  // namespace tandem::detail
