// Threads of a team that run in lockstep, and exchange values in registers.
#pragma once

#include <tandem/view.hpp>

#include <functional>
#include <type_traits>

namespace tandem {

class team;

namespace detail {

// Whether values may be combined in any order, which lets neighbouring threads read neighbouring elements.
template <class Combine, class T>
inline constexpr bool commutes = requires {
  requires Combine::commutative;
} || (std::is_arithmetic_v<T> && (std::is_same_v<Combine, std::plus<>> || std::is_same_v<Combine, std::plus<T>>));

template <class T, class Combine, class Fn>
TANDEM_FN T fold(std::size_t begin, std::size_t end, std::size_t stride, T total, Combine& combine, Fn& fn) {
  for (std::size_t i = begin; i < end; i += stride) total = combine(static_cast<T&&>(total), fn(i));
  return total;
}

// fold() for a GPU. Every value is fetched before the first is needed, so that their loads overlap. With a test around
// each, they would not. Nor would they in one pass of a loop: ptxas then saves registers by loading one at a time.
template <class Index, class T, class Combine, class Fn>
TANDEM_FN T fold_in_fours(Index begin, Index end, Index stride, const T& identity, Combine& combine, Fn& fn) {
  T total = identity;
  const auto add = [&](T value) { total = combine(static_cast<T&&>(total), static_cast<T&&>(value)); };
  if (begin + 3 * stride < end) {
    T fetched[]{identity, identity, identity, identity};
    TANDEM_NO_UNROLL
    for (;; begin += 4 * stride) {
      for (T& each : fetched) add(static_cast<T&&>(each));
      if (begin + 3 * stride >= end) break;
      const std::size_t first = begin, gap = stride;
      fetched[0] = fn(first);
      fetched[1] = fn(first + gap);
      fetched[2] = fn(first + 2 * gap);
      fetched[3] = fn(first + 3 * gap);
    }
  }
  if (begin + stride < end) {
    T one = fn(begin), two = fn(begin + std::size_t{stride});
    add(static_cast<T&&>(one));
    add(static_cast<T&&>(two));
    begin += 2 * stride;
  }
  if (begin < end) add(fn(begin));
  return total;
}

// Marks a function whose calls cannot overlap on a GPU, since each may write what the next reads. Unrolling would
// only cost registers.
template <class Fn>
struct one_at_a_time : Fn {};
template <class Fn>
inline constexpr bool overlaps_calls = true;
template <class Fn>
inline constexpr bool overlaps_calls<one_at_a_time<Fn>> = false;

template <class Index, class T, class Combine, class Fn>
TANDEM_FN T fold_in_fours(Index begin, Index end, Index stride, const T& identity, Combine& combine,
                          one_at_a_time<Fn>& fn) {
  T total = identity;
  TANDEM_NO_UNROLL
  for (Index i = begin; i < end; i += stride) total = combine(static_cast<T&&>(total), fn(i));
  return total;
}

}  // namespace detail

// One warp of a team: 32 threads on an NVIDIA GPU, a wave of 32 or 64 on AMD, and one thread on a core. All its lanes
// must make the same calls on it.
class warp {
 public:
  warp(const warp&) = delete;
  warp& operator=(const warp&) = delete;

  TANDEM_FN unsigned size() const { return alone() ? 1 : detail::gpu::machine::warp_size(); }
  TANDEM_FN unsigned lane() const { return place_.rank % size(); }

  // Calls fn(i) for every i below n, then waits for all lanes.
  template <class Fn>
  TANDEM_FN void for_each(std::size_t n, Fn&& fn) const {
    for (std::size_t i = lane(); i < n; i += size()) fn(i);
    sync();
  }

  // Calls fn() on one lane, then waits for all.
  template <class Fn>
  TANDEM_FN void once(Fn&& fn) const {
    if (lane() == 0) fn();
    sync();
  }

  // Gives every lane fn(0), ..., fn(n - 1) folded with `combine`, which must be associative.
  template <class T, class Combine, class Fn>
  TANDEM_FN T reduce(std::size_t n, T identity, Combine combine, Fn&& fn) const {
    if (alone()) return detail::fold(0, n, 1, identity, combine, fn);
    if constexpr (detail::commutes<Combine, T>) {
      return fold_lanes(detail::fold_in_fours<std::size_t>(lane(), n, size(), identity, combine, fn), combine);
    } else {
      return fold_in_order<std::size_t>(0, n, identity, combine, fn);
    }
  }

  // The `value` of lane `from`, which is taken modulo size().
  template <class T>
  TANDEM_FN T shuffle(T value, unsigned from) const {
    if (alone()) return value;
    sync();  // which ends the caller if a lane has failed, and would give no value
    return exchange(value, from % size());
  }

  // Waits for all lanes, and makes their writes visible to each other.
  TANDEM_FN void sync() const {
    if (!alone()) detail::gpu::sync_lanes(place_);
  }

 private:
  friend team;

  TANDEM_FN explicit warp(detail::gpu::team_place place) : place_(place) {}

  TANDEM_FN bool alone() const { return !TANDEM_DEVICE_PASS && place_.width == 1; }

  template <auto Shuffle = detail::gpu::machine::shuffle, class T>
  TANDEM_FN static T exchange(T value, unsigned from) {
    static_assert(std::is_trivially_copyable_v<T>,
                  "tandem: the lanes of a warp exchange only trivially copyable types");
    unsigned words[(sizeof(T) + sizeof(unsigned) - 1) / sizeof(unsigned)]{};
    __builtin_memcpy(words, &value, sizeof value);
    for (unsigned& each : words) each = Shuffle(each, from);
    __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
    return value;
  }

  // Combines neighbours with the lower lane's on the left, so the order is kept and every lane gets the same bits.
  template <class T, class Combine>
  TANDEM_FN T fold_lanes(T value, Combine& combine) const {
    sync();
    for (unsigned gap = 1; gap < detail::gpu::machine::warp_size(); gap *= 2) {
      const T other = exchange<detail::gpu::machine::shuffle_xor>(value, gap);
      const bool is_upper = !detail::commutes<Combine, T> && (lane() & gap) != 0;
      value = combine(T(is_upper ? other : value), T(is_upper ? value : other));
    }
    // Where the order is not kept, rounding or a NaN can still tell a from b.
    return detail::commutes<Combine, T> ? exchange(value, 0) : value;
  }

  // Each lane takes a few consecutive values at a time, which keeps several loads in flight for each round of shuffles.
  // Where calls cannot overlap, that would only scatter the loads and stores of neighbouring lanes.
  template <class Index, class T, class Combine, class Fn>
  TANDEM_FN T fold_in_order(Index begin, Index end, const T& identity, Combine& combine, Fn& fn) const {
    const Index run = !detail::overlaps_calls<Fn> ? 1 : end - begin > 2 * size() ? 4 : end - begin > size() ? 2 : 1;
    T total = identity;
    TANDEM_NO_UNROLL
    for (Index row = begin; row < end; row += run * size()) {
      const Index first = row + run * lane();
      T own = identity;
      if constexpr (detail::overlaps_calls<Fn>) {
        own = detail::fold_in_fours<Index>(first, first + run < end ? first + run : end, 1, identity, combine, fn);
      } else if (first < end) {
        own = fn(first);
      }
      total = combine(static_cast<T&&>(total), fold_lanes(own, combine));
    }
    return total;
  }

  // The fold of the lanes up to and including the caller's.
  template <class T, class Combine>
  TANDEM_FN T scan_lanes(T value, Combine& combine) const {
    sync();
    for (unsigned gap = 1; gap < size(); gap *= 2) {
      T below = exchange(value, lane() >= gap ? lane() - gap : lane());
      if (lane() >= gap) value = combine(static_cast<T&&>(below), static_cast<T&&>(value));
    }
    return value;
  }

  detail::gpu::team_place place_;
};

}  // namespace tandem
