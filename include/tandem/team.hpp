#pragma once

#include <tandem/view.hpp>

#include <functional>
#include <new>

namespace tandem {
namespace detail {

struct team_access;

// Sums of numbers may be taken in any order, which lets neighbouring members read neighbouring elements.
template <class Combine, class T>
inline constexpr bool commutes =
    std::is_arithmetic_v<T> && (std::is_same_v<Combine, std::plus<>> || std::is_same_v<Combine, std::plus<T>>);

}  // namespace detail

// The threads that run one task together: a few hundred on a GPU, one on a core. Every member runs the task's body,
// so all must make the same calls on the team, and writes belong inside for_each() or once().
class team {
 public:
  // The most that scratch() hands out to one task, on every processor.
  static constexpr std::size_t scratch_limit = detail::gpu::scratch_bytes;

  team(const team&) = delete;
  team& operator=(const team&) = delete;

  // Calls fn(i) for every i below n, then waits for all members.
  template <class Fn>
  TANDEM_FN void for_each(std::size_t n, Fn&& fn) {
    if (alone()) {
      for (std::size_t i = 0; i < n; ++i) fn(i);
      return;
    }
    for (std::size_t i = rank_; i < n; i += members_) fn(i);
    sync();
  }

  // Calls fn() on one member, then waits for all.
  template <class Fn>
  TANDEM_FN void once(Fn&& fn) {
    if (rank_ == 0) fn();
    sync();
  }

  // Gives every member fn(0), ..., fn(n - 1) folded with `combine`, which must be associative.
  template <class T, class Combine, class Fn>
  TANDEM_FN T reduce(std::size_t n, T identity, Combine combine, Fn&& fn) {
    if (alone()) return fold(0, n, 1, identity, combine, fn);

    const std::size_t first_free = aligned_offset(alignof(T));
    const std::size_t room = (scratch_limit + detail::gpu::reduce_bytes - first_free) / sizeof(T);
    if (room == 0) fail("team.reduce has no room for one value of this type; use less scratch or a smaller type");
    const std::size_t lanes = room < members_ ? room : members_;
    T* const partials = reinterpret_cast<T*>(scratch_ + first_free);

    if (rank_ < lanes) {
      const std::size_t share = (n + lanes - 1) / lanes;
      const std::size_t end = (rank_ + 1) * share < n ? (rank_ + 1) * share : n;
      ::new (partials + rank_) T(detail::commutes<Combine, T> ? fold(rank_, n, lanes, identity, combine, fn)
                                                              : fold(rank_ * share, end, 1, identity, combine, fn));
    }
    return merge(partials, lanes, combine);
  }

  // Waits for all members, and makes their writes visible.
  TANDEM_FN void sync() const {
    if (!alone()) detail::gpu::sync_team();
  }

  // n uninitialised elements of fast memory, the same for all members, until the task ends.
  template <class T>
  TANDEM_FN slice<T> scratch(std::size_t n) {
    static_assert(std::is_trivially_copyable_v<T>, "tandem: scratch memory holds only trivially copyable types");
    const std::size_t first = aligned_offset(alignof(T));
    if (first > scratch_limit || n > (scratch_limit - first) / sizeof(T)) {
      fail("team.scratch was asked for more than 32768 bytes in one task; use a buffer for the rest");
    }
    used_ = first + n * sizeof(T);
    return {reinterpret_cast<T*>(scratch_ + first), n};
  }

 private:
  friend detail::team_access;

  TANDEM_FN team(unsigned rank, unsigned members, unsigned char* scratch)
      : rank_(rank), members_(members), scratch_(scratch) {}

  TANDEM_FN bool alone() const { return !TANDEM_DEVICE_PASS && members_ == 1; }

  TANDEM_FN std::size_t aligned_offset(std::size_t alignment) const {
    return (used_ + alignment - 1) / alignment * alignment;
  }

  template <class T, class Combine, class Fn>
  TANDEM_FN static T fold(std::size_t begin, std::size_t end, std::size_t stride, T total, Combine& combine, Fn& fn) {
    for (std::size_t i = begin; i < end; i += stride) total = combine(static_cast<T&&>(total), fn(i));
    return total;
  }

  // Folds neighbours, so that the order is kept. Sixteen at a time takes 256 members through two rounds.
  template <class T, class Combine>
  TANDEM_FN T merge(T* partials, std::size_t count, Combine& combine) {
    constexpr std::size_t fan_in = 16;
    for (std::size_t gap = 1; gap < count; gap *= fan_in) {
      sync();
      const std::size_t first = rank_ * gap * fan_in;
      if (first >= count) continue;
      const std::size_t end = first + gap * fan_in < count ? first + gap * fan_in : count;
      T folded = partials[first];
      for (std::size_t i = first + gap; i < end; i += gap) folded = combine(static_cast<T&&>(folded), partials[i]);
      partials[first] = folded;
    }
    sync();
    T total = partials[0];
    sync();
    return total;
  }

  std::size_t rank_;
  std::size_t members_;
  unsigned char* scratch_;
  std::size_t used_ = 0;
};

namespace detail {

struct team_access {
  struct scratch_space {
    alignas(gpu::line_bytes) unsigned char bytes[team::scratch_limit];
  };

  static team on_core(scratch_space& space) { return {0, 1, space.bytes}; }

  TANDEM_FN static team on_device() {
    return {gpu::machine::rank(), gpu::machine::members(), gpu::machine::state().memory + gpu::payload_bytes};
  }
};

}  // namespace detail
}  // namespace tandem
