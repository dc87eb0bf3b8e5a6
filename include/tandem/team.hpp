// The threads that run one task, or one iteration of a loop, together.
#pragma once

#include <tandem/warp.hpp>

#include <new>

namespace tandem {

namespace detail {

struct team_access;

// What a task type states about its teams, or else the defaults.
template <class Fn>
TANDEM_FN constexpr unsigned team_size_of() {
  if constexpr (requires { Fn::team_size; }) {
    static_assert(Fn::team_size >= 32 && Fn::team_size <= 1024 && (Fn::team_size & (Fn::team_size - 1)) == 0,
                  "tandem: a task's team_size must be 32, 64, 128, 256, 512 or 1024");
    return Fn::team_size;
  } else {
    return 256;
  }
}

template <class Fn>
TANDEM_FN constexpr std::size_t scratch_size_of() {
  if constexpr (requires { Fn::scratch_size; }) {
    static_assert(Fn::scratch_size <= gpu::scratch_bytes, "tandem: a task's scratch_size must be at most 32768 bytes");
    return gpu::round_up(Fn::scratch_size, gpu::args_alignment);
  } else {
    return gpu::scratch_bytes;
  }
}

// Values of up to this size are reduced in registers.
inline constexpr std::size_t largest_shuffled = 64;

}  // namespace detail

// A thread block on a GPU, or a part of one, and one thread on a core. Every member runs the task's body, so all must
// make the same calls on the team, and writes belong inside for_each() or once().
class team {
 public:
  // The most that scratch() hands out to one task, on every processor.
  static constexpr std::size_t scratch_limit = detail::gpu::scratch_bytes;

  team(const team&) = delete;
  team& operator=(const team&) = delete;

  // Calls fn(i) for every i below n, then waits for all members.
  template <class Fn>
  TANDEM_FN void for_each(std::size_t n, Fn&& fn) {
#if !TANDEM_DEVICE_PASS
    if (is_checked()) return run_checked(&shared_part::by_members<Fn>, &fn, n);
#endif
    if (alone()) {
      for (std::size_t i = 0; i < n; ++i) fn(i);
      return;
    }
    for (std::size_t i = place_.rank; i < n; i += place_.width) fn(i);
    sync();
  }

  // Calls fn(warp&, i) for every i below n, on all the lanes of one warp each, then waits for all members.
  template <class Fn>
  TANDEM_FN void for_each_warp(std::size_t n, Fn&& fn) {
#if !TANDEM_DEVICE_PASS
    if (is_checked()) return run_checked(&shared_part::by_warps<Fn>, &fn, n);
#endif
    warp lanes(place_);
    for (std::size_t i = place_.rank / lanes.size(); i < n; i += place_.width / lanes.size()) fn(lanes, i);
    sync();
  }

  // Calls fn() on one member, then waits for all.
  template <class Fn>
  TANDEM_FN void once(Fn&& fn) {
#if !TANDEM_DEVICE_PASS
    if (is_checked() && place_.rank == 0) return run_checked(&shared_part::by_one<Fn>, &fn, 1);
#endif
    if (place_.rank == 0) fn();
    sync();
  }

  // Gives every member fn(0), ..., fn(n - 1) folded with `combine`, which must be associative.
  template <class T, class Combine, class Fn>
  TANDEM_FN T reduce(std::size_t n, T identity, Combine combine, Fn&& fn) {
    return reduce_over(n, static_cast<T&&>(identity), combine, fn);
  }

  // An exclusive scan: calls store(i, before) for every i below n, where `before` is fn(0), ..., fn(i - 1) folded with
  // `combine`. Each store(i, ...) comes after fn(i), so they may use the same element. Gives every member the total.
  template <class T, class Combine, class Fn, class Store>
  TANDEM_FN T scan(std::size_t n, T identity, Combine combine, Fn&& fn, Store&& store) {
    if (!alone()) return scan_in_warps(n, identity, combine, fn, store);
    for (std::size_t i = 0; i < n; ++i) {
      T value = fn(i);
      store(i, static_cast<const T&>(identity));
      identity = combine(static_cast<T&&>(identity), static_cast<T&&>(value));
    }
    return identity;
  }

  // Waits for all members, and makes their writes visible.
  TANDEM_FN void sync() const {
    if (!alone()) detail::gpu::sync_team(place_);
  }

  // n uninitialised elements of fast memory, the same for all members, until the task or iteration ends.
  template <class T>
  TANDEM_FN slice<T> scratch(std::size_t n) {
    static_assert(std::is_trivially_copyable_v<T>, "tandem: scratch memory holds only trivially copyable types");
    const std::size_t first = detail::gpu::round_up(used_, alignof(T));
    if (first > limit_ || n > (limit_ - first) / sizeof(T)) {
      fail(limit_ == scratch_limit
               ? "team.scratch was asked for more than 32768 bytes in one task; use a buffer for the rest"
               : "team.scratch was asked for more than the scratch_size that its task states");
    }
    used_ = first + n * sizeof(T);
    return {place<T>(first, n), n};
  }

 private:
  friend detail::team_access;

  TANDEM_FN team(detail::gpu::team_place where, unsigned char* fast, std::size_t fast_bytes, std::size_t limit)
      : place_(where), fast_(fast), fast_bytes_(fast_bytes), limit_(limit) {}

  TANDEM_FN bool alone() const { return !TANDEM_DEVICE_PASS && place_.width == 1; }

#if !TANDEM_DEVICE_PASS
  [[gnu::always_inline]] TANDEM_FN static bool is_checked() { return detail::cores_test_accesses && detail::checking; }

  // What the checking mode runs for a member. With a field of the function's type, nvcc would warn of its visibility.
  struct shared_part {
    template <class Fn>
    TANDEM_FN static void by_members(void* context) {
      const shared_part& own = *static_cast<shared_part*>(context);
      for (std::size_t i = own.place.rank; i < own.n; i += own.place.width) own.function<Fn>()(i);
    }
    template <class Fn>
    TANDEM_FN static void by_warps(void* context) {
      const shared_part& own = *static_cast<shared_part*>(context);
      warp lanes(own.place);
      for (std::size_t i = own.place.rank / lanes.size(); i < own.n; i += own.place.width / lanes.size())
        own.function<Fn>()(lanes, i);
    }
    template <class Fn>
    TANDEM_FN static void by_one(void* context) {
      static_cast<shared_part*>(context)->function<Fn>()();
    }

    template <class Fn>
    TANDEM_FN Fn& function() const {
      return *reinterpret_cast<std::remove_reference_t<Fn>*>(fn);
    }

    std::uintptr_t fn;
    std::size_t n;
    detail::gpu::team_place place;
  };

  template <class Fn>
  [[gnu::always_inline]] TANDEM_FN void run_checked(void (*run)(void*), Fn* fn, std::size_t n) const {
    shared_part part{reinterpret_cast<std::uintptr_t>(fn), n, place_};
    detail::run_shared_part(run, &part, fast_, fast_bytes_);
    sync();
  }
#endif

  // Teams that share a resident worker share its fast memory. What does not fit goes to device memory.
  template <class T>
  TANDEM_FN T* place(std::size_t offset, std::size_t count) const {
    // The first test is often settled by the compiler, which then knows the kind of memory.
    const std::size_t end = offset + count * sizeof(T);
    if (place_.is_in_launch || end <= detail::gpu::team_bytes / 256 * place_.width || end <= fast_bytes_)
      return reinterpret_cast<T*>(fast_ + offset);
    const std::size_t number = std::size_t{detail::gpu::machine::block()} * detail::gpu::most_teams + place_.team;
    return reinterpret_cast<T*>(detail::gpu::machine::state().terms.spill + number * detail::gpu::team_bytes + offset);
  }

  // How many values fit after the scratch that is in use.
  template <class T>
  TANDEM_FN std::size_t room_for() const {
    return (limit_ + detail::gpu::reduce_bytes - detail::gpu::round_up(used_, alignof(T))) / sizeof(T);
  }

  template <class T>
  TANDEM_FN T* partials(std::size_t count) const {
    if (count == 0 || count > room_for<T>()) {
      fail("team.reduce or team.scan has no room for values of this type; use less scratch or a smaller type");
    }
    return place<T>(detail::gpu::round_up(used_, alignof(T)), count);
  }

  template <class Index, class T, class Combine, class Fn>
  TANDEM_FN T reduce_over(Index n, T identity, Combine& combine, Fn& fn) {
    if (alone()) return detail::fold(0, n, 1, identity, combine, fn);
    if constexpr (std::is_trivially_copyable_v<T> && sizeof(T) <= detail::largest_shuffled) {
      return reduce_in_warps(n, identity, combine, fn);
    } else {
      return reduce_in_memory(n, identity, combine, fn);
    }
  }

  template <class Index, class T, class Combine, class Fn>
  TANDEM_FN T reduce_in_warps(Index n, const T& identity, Combine& combine, Fn& fn) {
    const warp lanes(place_);
    const unsigned own = place_.rank / lanes.size(), warps = place_.width / lanes.size();
    T total = identity;
    if constexpr (detail::commutes<Combine, T>) {
      total =
          lanes.fold_lanes(detail::fold_in_fours<Index>(place_.rank, n, place_.width, identity, combine, fn), combine);
    } else {
      const Index each = ((n + place_.width - 1) >> detail::gpu::log2_of(place_.width)) * lanes.size();
      const Index begin = own * each < n ? own * each : n;
      total = lanes.fold_in_order<Index>(begin, n - begin > each ? begin + each : n, identity, combine, fn);
    }
    if (warps == 1) {
      sync();
      return total;
    }
    T* const totals = partials<T>(warps);
    if (lanes.lane() == 0) ::new (totals + own) T(total);
    sync();
    if (place_.width > 256) {
      total = lanes.fold_lanes(lanes.lane() < warps ? totals[lanes.lane()] : identity, combine);
    } else {
      total = totals[0];
      for (unsigned i = 1; i < warps; ++i) total = combine(static_cast<T&&>(total), totals[i]);
    }
    sync();
    return total;
  }

  // Folds neighbours, so that the order is kept. Sixteen at a time takes 256 members through two rounds.
  template <class T, class Combine, class Fn>
  TANDEM_FN T reduce_in_memory(std::size_t n, const T& identity, Combine& combine, Fn& fn) {
    constexpr std::size_t fan_in = 16;
    const std::size_t rank = place_.rank, count = room_for<T>() < place_.width ? room_for<T>() : place_.width;
    T* const totals = partials<T>(count);
    if (rank < count) {
      const std::size_t each = (n + count - 1) / count;
      ::new (totals + rank)
          T(detail::fold(rank * each, (rank + 1) * each < n ? (rank + 1) * each : n, 1, identity, combine, fn));
    }
    for (std::size_t gap = 1; gap < count; gap *= fan_in) {
      sync();
      const std::size_t first = rank * gap * fan_in;
      if (first >= count) continue;
      const std::size_t end = first + gap * fan_in < count ? first + gap * fan_in : count;
      T folded = totals[first];
      for (std::size_t i = first + gap; i < end; i += gap) folded = combine(static_cast<T&&>(folded), totals[i]);
      totals[first] = folded;
    }
    sync();
    T total = totals[0];
    sync();
    return total;
  }

  template <class T, class Combine, class Fn, class Store>
  TANDEM_FN T scan_in_warps(std::size_t n, const T& identity, Combine& combine, Fn& fn, Store& store) {
    const warp lanes(place_);
    const unsigned own = place_.rank / lanes.size(), warps = place_.width / lanes.size();
    T* const totals = partials<T>(warps);
    T carried = identity;
    for (std::size_t row = 0; row < n; row += place_.width) {
      const std::size_t i = row + place_.rank;
      const T through = lanes.scan_lanes(i < n ? T(fn(i)) : identity, combine);
      const T in_warp = warp::exchange(through, lanes.lane() != 0 ? lanes.lane() - 1 : 0);
      if (lanes.lane() + 1 == lanes.size()) ::new (totals + own) T(through);
      sync();
      T before = carried;
      for (unsigned each = 0; each < warps; ++each) {
        if (each == own) before = carried;
        carried = combine(static_cast<T&&>(carried), totals[each]);
      }
      if (lanes.lane() != 0) before = combine(static_cast<T&&>(before), in_warp);
      if (i < n) store(i, static_cast<const T&>(before));
      sync();
    }
    return carried;
  }

  detail::gpu::team_place place_;
  unsigned char* fast_;
  std::size_t fast_bytes_;
  std::size_t limit_;
  std::size_t used_ = 0;
};

namespace detail {

struct team_access {
  struct scratch_space {
    alignas(gpu::line_bytes) unsigned char bytes[team::scratch_limit];
  };

  static team on_core(scratch_space& space, std::size_t limit = team::scratch_limit) {
    return {{0, 0, 1, true}, space.bytes, sizeof space.bytes, limit};
  }

  // Calls fn(), and takes back the scratch that it asked for.
  template <class Fn>
  TANDEM_FN static void lend_scratch(team& members, Fn fn) {
    const std::size_t used = members.used_;
    fn();
    members.used_ = used;
  }

  // Gives every member what fn() returns to the first. The team must have no scratch in use.
  template <class Fn>
  TANDEM_FN static auto broadcast(team& members, Fn fn) {
    using T = decltype(fn());
    T* const shared = members.partials<T>(1);
    if (members.place_.rank == 0) *shared = fn();
    members.sync();
    const T value = *shared;
    members.sync();
    return value;
  }

  // A barrier that returns whether any member voted yes. None may have failed since the last barrier.
  TANDEM_FN static bool any(const team& members, bool vote) {
    const gpu::team_place place = members.place_;
    if (place.is_whole_block) return gpu::machine::any(vote);
    if (place.width != gpu::machine::warp_size()) return gpu::machine::any_in_team(place.team, place.width, vote);
    gpu::machine::sync_warp();
    return gpu::machine::vote(vote) != 0;
  }

  // team::reduce with indices of 32 bits, which a GPU counts in one instruction.
  template <class T, class Combine, class Fn>
  TANDEM_FN static T reduce(team& members, unsigned n, const T& identity, Combine combine, Fn fn) {
    return members.reduce_over(n, identity, combine, fn);
  }

  static void free_scratch(team& members) { members.used_ = 0; }

  TANDEM_FN static gpu::team_place place_of(const team& members) { return members.place_; }

  // A team of `Size` threads, if the device can make one.
  template <unsigned Size = 256>
  TANDEM_FN static team on_device(std::size_t limit = team::scratch_limit, bool is_in_launch = false) {
    gpu::worker_state& worker = gpu::machine::state();
    unsigned char* const memory = worker.memory + (is_in_launch ? 0 : worker.team_memory_at);
    if constexpr (Size > 256) {
      const unsigned width = gpu::machine::always_divides ? Size : gpu::machine::threads();
      return {{0, gpu::machine::rank(), width, true, TANDEM_DEVICE_PASS != 0}, memory, gpu::team_bytes, limit};
    } else if constexpr (Size == 256) {
      return {
          {0, gpu::machine::rank(), gpu::machine::full_threads(), true, is_in_launch}, memory, gpu::team_bytes, limit};
    } else if (gpu::machine::always_divides && is_in_launch) {
      return {{0, gpu::machine::rank() % Size, Size, false, true}, memory, worker.team_memory, limit};
    } else {
      const unsigned teams = gpu::machine::load_local(worker.teams);
      gpu::team_place where = gpu::machine::always_divides ? gpu::place_in_width(Size) : gpu::place_in_team(teams);

      where.is_in_launch = is_in_launch;
      const unsigned each = worker.team_memory >> gpu::log2_of(teams), offset = where.team * each;
      return {where, memory + offset, each, limit};
    }
  }
};

}  // namespace detail

}  // namespace tandem
