// The machine of machine.hpp on AMD GPUs: a worker is a work-group of whole waves.
//
// The lanes of a wave share one program counter, so a wave leaves as one: see arrive_local() and stop_thread().
// Host memory sees only loads and stores, because PCIe carries few read-modify-writes.
#pragma once

#include <tandem/gpu/group_memory.hpp>

namespace tandem::detail::gpu::machine {

TANDEM_FN inline unsigned rank() { return __builtin_amdgcn_workitem_id_x(); }
TANDEM_FN inline unsigned threads() { return __builtin_amdgcn_workgroup_size_x(); }
TANDEM_FN inline unsigned full_threads() { return threads(); }
inline constexpr bool always_divides = false;
TANDEM_FN inline unsigned block() { return __builtin_amdgcn_workgroup_id_x(); }

TANDEM_FN inline unsigned warp_size() { return __builtin_amdgcn_wavefrontsize(); }
TANDEM_FN inline unsigned wave() { return rank() / warp_size(); }

TANDEM_FN inline group_memory& group() {
  using local_pointer = __attribute__((address_space(3))) group_memory*;
  return *(group_memory*)(local_pointer)group_memory_at;  // only a C cast converts between address spaces
}
TANDEM_FN inline worker_state& state() { return group().state; }

// Returns when the wave's stores and cache write-backs have arrived.
TANDEM_FN inline void await_memory() {
#if defined(__GFX9__)
  asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)" : : : "memory");
#elif defined(__GFX10__) || defined(__GFX11__)
  asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)\n s_waitcnt_vscnt null, 0x0" : : : "memory");
#elif defined(__GFX12__)
  asm volatile("s_wait_loadcnt 0x0\n s_wait_dscnt 0x0\n s_wait_storecnt 0x0" : : : "memory");
#else
#error "tandem: this AMD GPU is not of the families gfx9 to gfx12; take it out of TANDEM_HSA_ARCHITECTURES"
#endif
}

// A release is one of these and then a relaxed access, because LLVM leaves waits out of its own releases: that for the
// L2 write-back if no other access is pending, and under -mcumode that for the wave's stores. One thread often reports
// for its whole work-group, and its own wait covers no other wave.
TANDEM_FN inline void release_to_group() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  await_memory();
}
TANDEM_FN inline void release_to_device() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
  await_memory();
}
TANDEM_FN inline void release_to_host() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
  await_memory();
}

// The barrier waits only for waves that have not ended.
TANDEM_FN inline void sync() {
  release_to_group();
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

TANDEM_FN inline bool any_in_wave(bool vote) { return __builtin_amdgcn_ballot_w64(vote) != 0; }

TANDEM_FN inline bool any(bool vote) {
  group().votes[wave()] = any_in_wave(vote);
  sync();
  bool outcome = false;
  for (unsigned each = 0; each < threads() / warp_size(); ++each) outcome |= group().votes[each];
  sync();
  return outcome;
}

// The lanes of a wave run in lockstep, so only their memory accesses need ordering.
TANDEM_FN inline void sync_warp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
TANDEM_FN inline bool sync_whole_warp() {
  sync_warp();
  return true;
}
TANDEM_FN inline unsigned shuffle(unsigned bits, unsigned from) {
  return static_cast<unsigned>(__builtin_amdgcn_ds_bpermute(static_cast<int>(4 * from), static_cast<int>(bits)));
}
TANDEM_FN inline unsigned shuffle_xor(unsigned bits, unsigned mask) {
  return shuffle(bits, rank() % warp_size() ^ mask);
}

TANDEM_FN inline unsigned vote(bool own) { return static_cast<unsigned>(__builtin_amdgcn_ballot_w64(own)); }

// A work-group has one barrier, so it is never divided.
TANDEM_FN inline bool any_in_team(unsigned, unsigned, bool vote) { return any(vote); }

// The clock of constant rate that the agent reports as its timestamp frequency.
TANDEM_FN inline word now() { return __builtin_readsteadycounter(); }
TANDEM_FN inline word wall() { return now(); }
TANDEM_FN inline unsigned computed_now(unsigned value) { return value; }
TANDEM_FN inline void pause() { __builtin_amdgcn_s_sleep(2); }

TANDEM_FN inline word load_host(const word& from) {
  return __hip_atomic_load(&from, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
}
TANDEM_FN inline void store_host(word& to, word value) {
  release_to_host();
  __hip_atomic_store(&to, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

TANDEM_FN inline word load_relaxed(const word& from) {
  return __hip_atomic_load(&from, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
TANDEM_FN inline void store_relaxed(word& to, word value) {
  __hip_atomic_store(&to, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
TANDEM_FN inline word add_relaxed(word& at, word value = 1) {
  return __hip_atomic_fetch_add(&at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
TANDEM_FN inline word max_relaxed(word& at, word value) {
  return __hip_atomic_fetch_max(&at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
TANDEM_FN inline word or_relaxed(word& at, word value) {
  return __hip_atomic_fetch_or(&at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
TANDEM_FN inline word exchange_relaxed(word& at, word value) {
  return __hip_atomic_exchange(&at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
TANDEM_FN inline void replace_relaxed(word& at, word expected, word value) {
  __hip_atomic_compare_exchange_strong(&at, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
}
TANDEM_FN inline void forward(word& to, word value) { store_relaxed(to, value); }
TANDEM_FN inline word load_cached(const word& from) { return load_relaxed(from); }

TANDEM_FN inline word load_acquire(const word& from) {
  return __hip_atomic_load(&from, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
}
TANDEM_FN inline word poll(const word& from) { return load_relaxed(from); }
TANDEM_FN inline void end_polling() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); }
TANDEM_FN inline void end_polling_host() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, ""); }
TANDEM_FN inline void prefetch(const void*) {}  // there is no instruction for it
TANDEM_FN inline void add_release(word& to, word value) {
  release_to_device();
  add_relaxed(to, value);
}
TANDEM_FN inline void max_release(word& to, word value) {
  release_to_device();
  max_relaxed(to, value);
}
TANDEM_FN inline word add_acq_rel(word& at, word value = 1) {
  release_to_device();
  return __hip_atomic_fetch_add(&at, value, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
}

TANDEM_FN inline unsigned load_local(const unsigned& from) {
  return __hip_atomic_load(&from, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}
TANDEM_FN inline void store_local(unsigned& to, unsigned value) {
  __hip_atomic_store(&to, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

// `at` holds a bit for each wave. The first lane to arrive stands for its whole wave and counts as the last of it.
TANDEM_FN inline unsigned arrive_local(unsigned& at) {
  const unsigned mine = 1U << wave();
  release_to_group();
  const unsigned before = __hip_atomic_fetch_or(&at, mine, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP);
  if ((before & mine) != 0) return 0;
  return static_cast<unsigned>(__builtin_popcount(before | mine)) * warp_size() - 1;
}

// Ends the caller's whole wave. It is not [[noreturn]], or the compiler might let the other lanes run on first.
TANDEM_FN inline void stop_thread() {
  group().votes[wave()] = false;
  await_memory();
  asm volatile("s_endpgm" : : : "memory");
}

// A packet starts only when the one before has ended.
TANDEM_FN inline void let_next_kernel_start() {}
TANDEM_FN inline void await_last_kernel() {}
TANDEM_FN inline void mark_kernel_as_fallible() {}

}  // namespace tandem::detail::gpu::machine
