// The machine of machine.hpp on CPU threads, for the sim back end, which defines the functions only declared here.
#pragma once

#include <tandem/gpu/ring.hpp>

namespace tandem::detail::gpu::machine {

TANDEM_FN unsigned rank();
TANDEM_FN unsigned threads();
TANDEM_FN unsigned block();
TANDEM_FN worker_state& state();
TANDEM_FN bool any(bool vote);
TANDEM_FN bool any_in_team(unsigned team, unsigned width, bool vote);
TANDEM_FN void sync_warp();
TANDEM_FN bool sync_whole_warp();
TANDEM_FN unsigned shuffle(unsigned bits, unsigned from);
TANDEM_FN word now();
TANDEM_FN void pause();
[[noreturn]] TANDEM_FN void stop_thread();

TANDEM_FN constexpr unsigned warp_size() { return 2; }
TANDEM_FN inline unsigned full_threads() { return threads(); }
inline constexpr bool always_divides = false;
TANDEM_FN inline void sync() { any(false); }
TANDEM_FN inline unsigned shuffle_xor(unsigned bits, unsigned mask) {
  return shuffle(bits, rank() % warp_size() ^ mask);
}
TANDEM_FN inline unsigned vote(bool own) {
  const unsigned bit = unsigned{own} << rank() % warp_size();
  return bit | shuffle(bit, (rank() + 1) % warp_size());
}
TANDEM_FN void prefetch(const void* at);
TANDEM_FN inline unsigned computed_now(unsigned value) { return value; }
TANDEM_FN inline void let_next_kernel_start() {}
TANDEM_FN inline void await_last_kernel() {}
TANDEM_FN inline void mark_kernel_as_fallible() {}
TANDEM_FN inline word wall() { return now(); }

TANDEM_FN inline word load_host(const word& from) { return __atomic_load_n(&from, __ATOMIC_ACQUIRE); }
TANDEM_FN inline void store_host(word& to, word value) { __atomic_store_n(&to, value, __ATOMIC_RELEASE); }

TANDEM_FN inline word load_relaxed(const word& from) { return __atomic_load_n(&from, __ATOMIC_RELAXED); }
TANDEM_FN inline void store_relaxed(word& to, word value) { __atomic_store_n(&to, value, __ATOMIC_RELAXED); }
TANDEM_FN inline void forward(word& to, word value) { store_host(to, value); }
TANDEM_FN inline word load_cached(const word& from) { return load_relaxed(from); }
TANDEM_FN inline word add_relaxed(word& at, word value = 1) { return __atomic_fetch_add(&at, value, __ATOMIC_RELAXED); }
TANDEM_FN inline word or_relaxed(word& at, word value) { return __atomic_fetch_or(&at, value, __ATOMIC_RELAXED); }
TANDEM_FN inline word exchange_relaxed(word& at, word value) {
  return __atomic_exchange_n(&at, value, __ATOMIC_RELAXED);
}
TANDEM_FN inline void replace_relaxed(word& at, word expected, word value) {
  __atomic_compare_exchange_n(&at, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

TANDEM_FN inline word load_acquire(const word& from) { return __atomic_load_n(&from, __ATOMIC_ACQUIRE); }
TANDEM_FN inline word add_acq_rel(word& at, word value = 1) { return __atomic_fetch_add(&at, value, __ATOMIC_ACQ_REL); }

TANDEM_FN inline void add_release(word& to, word value) { __atomic_fetch_add(&to, value, __ATOMIC_RELEASE); }
TANDEM_FN inline word poll(const word& from) { return load_acquire(from); }
TANDEM_FN inline void end_polling() {}
TANDEM_FN inline void end_polling_host() {}

template <int Order>
TANDEM_FN word fetch_max(word& at, word value) {
  word seen = load_relaxed(at);
  while (seen < value && !__atomic_compare_exchange_n(&at, &seen, value, true, Order, __ATOMIC_RELAXED)) {}
  return seen;
}
TANDEM_FN inline word max_relaxed(word& at, word value) { return fetch_max<__ATOMIC_RELAXED>(at, value); }
TANDEM_FN inline void max_release(word& at, word value) { fetch_max<__ATOMIC_RELEASE>(at, value); }

TANDEM_FN inline unsigned load_local(const unsigned& from) { return __atomic_load_n(&from, __ATOMIC_RELAXED); }
TANDEM_FN inline void store_local(unsigned& to, unsigned value) { __atomic_store_n(&to, value, __ATOMIC_RELAXED); }
TANDEM_FN inline unsigned arrive_local(unsigned& at) { return __atomic_fetch_add(&at, 1, __ATOMIC_ACQ_REL); }

}  // namespace tandem::detail::gpu::machine
