// A loop on a device, where it is one task that many blocks run. See gpu/grid.hpp for how it is divided.
#pragma once

#include <tandem/gpu/grid.hpp>
#include <tandem/team.hpp>

namespace tandem::detail {

// The fast memory that a reduction needs besides gpu::reduce_bytes, if its body takes no team.
template <class T>
inline constexpr std::size_t scratch_to_reduce = sizeof(T) <= largest_shuffled ? 0 : gpu::scratch_bytes;

// All the fast memory that such a reduction needs. A block has up to 8 warps, and each leaves one value.
template <class T>
inline constexpr std::size_t memory_to_reduce = sizeof(T) <= largest_shuffled ? 8 * sizeof(T) : gpu::team_bytes;

// A loop whose length is not known at submission must fit either executor, whatever that length is.
TANDEM_FN constexpr std::size_t most_chunks_of(std::size_t value_bytes, bool has_fixed_length) {
  const std::size_t fitting =
      (has_fixed_length ? gpu::launch_partial_bytes : gpu::resident_partial_bytes) / value_bytes;
  return fitting == 0 ? 1 : fitting < gpu::most_chunks ? fitting : gpu::most_chunks;
}

// Calls body(i) on the whole team, for its part of [0, n).
template <class Body, class Start = gpu::start_at_once>
TANDEM_FN void for_each_by_teams(team& members, std::size_t n, Body body, Start start = {}) {
  const auto own = gpu::team_in_grid::of(team_access::place_of(members));
  if (!start()) return;
  for (std::size_t i = own.index; i < n; i += own.count) {
    team_access::lend_scratch(members, [&] { body(i); });
    members.sync();
    if (n - i <= own.count || gpu::team_is_stopped()) return;
  }
}

// Folds the team's chunks, and in the block that ends last the results of all chunks.
// fold_piece(first, count) gives every member the fold of so many iterations, at most `piece`.
template <class T, class Combine, class Start, class FoldPiece>
TANDEM_FN void reduce_chunks(team& members, std::size_t n, gpu::chunking chunks, std::size_t piece, const T& identity,
                             Combine& combine, void* result, Start start, FoldPiece fold_piece) {
  const gpu::worker_state& self = gpu::machine::state();
  const gpu::team_place place = team_access::place_of(members);
  const auto own = gpu::team_in_grid::of(place);
  chunks.count = gpu::machine::computed_now(chunks.count);
  if (!start()) return;
  TANDEM_NO_UNROLL
  for (unsigned chunk = own.index; chunk < chunks.count; chunk += own.count) {
    T total = identity;
    std::size_t left = chunks.size(chunk, n);
    TANDEM_NO_UNROLL
    for (std::size_t first = chunks.begin(chunk); left != 0; first += piece) {
      total = combine(static_cast<T&&>(total), fold_piece(first, left < piece ? left : piece));
      left -= left < piece ? left : piece;
      if (left != 0 && gpu::team_is_stopped()) break;
    }
    if (left != 0) break;
    if (place.rank != 0) continue;
    if (chunks.count == 1) {
      gpu::store_result(result, total);
    } else {
      ::new (static_cast<T*>(self.partials) + chunk) T(total);
    }
  }
  if (!place.is_whole_block) members.sync();  // `combine` may have failed
  // Read before the loop, these would take a dozen registers, and so a third of a kernel's blocks.
  const gpu::fold_terms terms = self.fold;
  if (terms.counter == nullptr || !gpu::begin_fold(terms)) return;
  if (chunks.count != 1 && place.team == 0) {
    const T* const partials = static_cast<T*>(self.partials);
    const T total =
        team_access::reduce(members, chunks.count, identity, combine, [=](std::size_t i) { return partials[i]; });
    if (place.rank == 0) gpu::store_result(result, total);
    if (!place.is_whole_block) members.sync();
  }
  gpu::end_fold(terms);
}

// A thread runs each iteration, body(i).
template <bool Writes, class T, class Combine, class Body, class Start = gpu::start_at_once>
TANDEM_FN void reduce_by_threads(std::size_t n, std::size_t most_chunks, const T& identity, Combine& combine,
                                 void* result, Body body, Start start = {}, bool is_in_launch = false) {
  constexpr std::size_t piece = std::size_t{1} << 16;  // between two looks for a cancellation
  team members = team_access::on_device(scratch_to_reduce<T>, is_in_launch);
  const auto chunks = gpu::chunking::of(n, gpu::machine::full_threads(), most_chunks, Writes);
  reduce_chunks(members, n, chunks, piece, identity, combine, result, start, [&](std::size_t first, std::size_t count) {
    // Otherwise the compiler keeps a pointer into each view in registers.
    const auto value = [&](std::size_t i) {
      return body(first + (Writes ? gpu::machine::computed_now(static_cast<unsigned>(i)) : i));
    };
    using marked = std::conditional_t<Writes, one_at_a_time<std::remove_const_t<decltype(value)>>, decltype(value)>;
    return team_access::reduce(members, static_cast<unsigned>(count), identity, combine, marked{value});
  });
}

// A team runs each iteration, body(i).
template <class T, class Combine, class Body, class Start = gpu::start_at_once>
TANDEM_FN void reduce_by_teams(team& members, std::size_t n, std::size_t most_chunks, const T& identity,
                               Combine& combine, void* result, Body body, Start start = {}) {
  reduce_chunks(members, n, gpu::chunking::of(n, 1, most_chunks), 1, identity, combine, result, start,
                [&](std::size_t i, std::size_t) {
                  T value = identity;
                  team_access::lend_scratch(members, [&] { value = body(i); });
                  members.sync();
                  return value;
                });
}

}  // namespace tandem::detail
