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

// For the first thread of the team that has folded a chunk.
template <class T>
TANDEM_FN void store_chunk(unsigned chunks, unsigned chunk, const T& total, void* result) {
  if (chunks == 1) {
    gpu::store_result(result, total);
  } else {
    ::new (static_cast<T*>(gpu::machine::state().partials) + chunk) T(total);
  }
}

// For a block that has folded all its chunks. If it is the last, it folds the results of all.
template <class T, class Combine>
TANDEM_FN void fold_chunks(team& members, unsigned count, const T& identity, Combine& combine, void* result) {
  const gpu::worker_state& self = gpu::machine::state();
  const gpu::team_place place = team_access::place_of(members);
  if (!place.is_whole_block) members.sync();  // `combine` may have failed
  // Read before the loop, these would take a dozen registers, and so a third of a kernel's blocks.
  const gpu::fold_terms terms = self.fold;
  if (terms.counter == nullptr || !gpu::begin_fold(terms)) return;
  if (count != 1 && place.team == 0) {
    const T* const partials = static_cast<T*>(self.partials);
    const T total = team_access::reduce(members, count, identity, combine, [=](std::size_t i) { return partials[i]; });
    if (place.rank == 0) gpu::store_result(result, total);
    if (!place.is_whole_block) members.sync();
  }
  gpu::end_fold(terms);
}

// A thread runs each iteration, body(i). A block takes its chunks in pieces, between which it looks for a cancellation.
// While the body runs, only the piece's bounds are in registers. For `OnePass`, see grid_kind::has_one_pass.
template <bool Writes, bool OnePass = false, class T, class Combine, class Body, class Start = gpu::start_at_once>
TANDEM_FN void reduce_by_threads(std::size_t n, std::size_t most_chunks, const T& identity, Combine& combine,
                                 void* result, Body body, Start start = {}, bool is_in_launch = false) {
  const gpu::worker_state& self = gpu::machine::state();
  team members = team_access::on_device(scratch_to_reduce<T>, is_in_launch);
  const auto chunks = gpu::chunking::of(n, gpu::machine::full_threads(), most_chunks, Writes);
  const unsigned piece = 1U << (chunks.is_in_pieces() ? gpu::chunking::piece_shift : chunks.shift);
  std::size_t first = chunks.begin(self.share);
  const auto piece_size = [&] { return n - first < piece ? static_cast<unsigned>(n - first) : piece; };
  // Otherwise the compiler keeps a pointer into each view in registers.
  const auto value = [&](std::size_t i) {
    return body(first + (Writes ? gpu::machine::computed_now(static_cast<unsigned>(i)) : i));
  };
  using marked = std::conditional_t<Writes, one_at_a_time<std::remove_const_t<decltype(value)>>, decltype(value)>;

  unsigned count = gpu::machine::computed_now(piece_size());
  bool goes_on = self.share < chunks.count;
  if (!start()) return;
  TANDEM_NO_UNROLL
  for (; goes_on; count = piece_size()) {
    T total = team_access::reduce(members, count, identity, combine, marked{value});
    const auto chunk = static_cast<unsigned>(first >> chunks.shift);
    if (OnePass && is_in_launch) {
      if (gpu::is_first_thread()) store_chunk(chunks.count, chunk, total, result);
      break;
    }
    const bool is_begun = first != chunks.begin(chunk);
    first += count;
    const bool is_over = first == n || first == chunks.begin(chunk + 1);
    if (gpu::is_first_thread()) {
      T* const so_far = static_cast<T*>(self.partials) + chunk;
      if (is_begun) total = combine(static_cast<T&&>(*so_far), static_cast<T&&>(total));
      if (is_over) {
        store_chunk(chunks.count, chunk, total, result);
      } else {
        ::new (so_far) T(total);
      }
    }
    if (is_over) {
      const unsigned next = chunk + gpu::machine::load_local(self.shares);
      goes_on = next < chunks.count;
      first = chunks.begin(next);
    } else if (gpu::team_is_stopped()) {
      return;
    }
  }
  fold_chunks(members, chunks.count, identity, combine, result);
}

// A team runs each iteration, body(i).
template <class T, class Combine, class Body, class Start = gpu::start_at_once>
TANDEM_FN void reduce_by_teams(team& members, std::size_t n, std::size_t most_chunks, const T& identity,
                               Combine& combine, void* result, Body body, Start start = {}) {
  const gpu::team_place place = team_access::place_of(members);
  const auto own = gpu::team_in_grid::of(place);
  auto chunks = gpu::chunking::of(n, 1, most_chunks);
  chunks.count = gpu::machine::computed_now(chunks.count);
  if (!start()) return;
  TANDEM_NO_UNROLL
  for (unsigned chunk = own.index; chunk < chunks.count; chunk += own.count) {
    T total = identity;
    TANDEM_NO_UNROLL
    for (std::size_t i = chunks.begin(chunk), left = chunks.size(chunk, n); left != 0; ++i) {
      T value = identity;
      team_access::lend_scratch(members, [&] { value = body(i); });
      members.sync();
      total = combine(static_cast<T&&>(total), static_cast<T&&>(value));
      if (--left != 0 && gpu::team_is_stopped()) return;
    }
    if (place.rank == 0) store_chunk(chunks.count, chunk, total, result);
  }
  fold_chunks(members, chunks.count, identity, combine, result);
}

}  // namespace tandem::detail
