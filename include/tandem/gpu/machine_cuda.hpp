// The machine of machine.hpp on NVIDIA GPUs: a worker is a thread block.
#pragma once

#include <tandem/gpu/ring.hpp>

namespace tandem::detail::gpu::machine {

TANDEM_FN inline unsigned rank() { return threadIdx.x; }
TANDEM_FN inline unsigned threads() { return blockDim.x; }
TANDEM_FN constexpr unsigned full_threads() { return 256; }
inline constexpr bool always_divides = true;
TANDEM_FN inline unsigned block() { return blockIdx.x; }

TANDEM_FN inline worker_state& state() {
  extern __shared__ __align__(line_bytes) unsigned char tandem_worker_memory[];
  return *reinterpret_cast<worker_state*>(tandem_worker_memory);
}

// PTX releases a barrier that waits only for threads that have exited.
TANDEM_FN inline void sync() { __syncthreads(); }
TANDEM_FN inline bool any(bool vote) { return __syncthreads_or(vote) != 0; }

TANDEM_FN constexpr unsigned warp_size() { return 32; }
TANDEM_FN inline void sync_warp() { __syncwarp(); }
TANDEM_FN inline unsigned shuffle(unsigned bits, unsigned from) {
  return __shfl_sync(~0U, bits, static_cast<int>(from));
}
TANDEM_FN inline unsigned shuffle_xor(unsigned bits, unsigned mask) {
  return __shfl_xor_sync(~0U, bits, static_cast<int>(mask));
}

TANDEM_FN inline unsigned vote(bool own) { return __ballot_sync(~0U, own); }

// A lane that has exited votes 0.
TANDEM_FN inline bool sync_whole_warp() {
  sync_warp();
  return __ballot_sync(~0U, true) == ~0U;
}

template <int Barrier>
TANDEM_FN inline bool any_at_barrier(unsigned width, bool vote) {
  unsigned outcome;
  asm volatile(
      "{ .reg .pred mine, all; setp.ne.u32 mine, %1, 0; barrier.red.or.pred all, %2, %3, mine; selp.u32 %0, 1, 0, all; "
      "}"
      : "=r"(outcome)
      : "r"(unsigned{vote}), "n"(Barrier), "r"(width)
      : "memory");
  return outcome != 0;
}

// With a barrier's number in a register, every kernel would be given all sixteen, and fewer would fit.
// The threads of a warp must come from the same place.
TANDEM_FN inline bool any_in_team(unsigned team, unsigned width, bool vote) {
  if (width == threads()) return any(vote);  // in a launch, whose other warps may have returned
  switch (team) {
    case 0: return any_at_barrier<1>(width, vote);
    case 1: return any_at_barrier<2>(width, vote);
    case 2: return any_at_barrier<3>(width, vote);
    default: return any_at_barrier<4>(width, vote);
  }
}

TANDEM_FN inline word wall() {
  word nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

// The multiprocessor's cycle counter: the global timer is far slower to read.
TANDEM_FN inline word now() { return static_cast<word>(clock64()); }
TANDEM_FN inline unsigned computed_now(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}
TANDEM_FN inline void pause() { __nanosleep(100); }

TANDEM_FN inline word load_host(const word& from) {
  word value;
  asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(&from) : "memory");
  return value;
}

TANDEM_FN inline void store_host(word& to, word value) {
  asm volatile("st.release.sys.global.u64 [%0], %1;" : : "l"(&to), "l"(value) : "memory");
}

TANDEM_FN inline word load_relaxed(const word& from) {
  word value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(&from) : "memory");
  return value;
}

TANDEM_FN inline void store_relaxed(word& to, word value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(&to), "l"(value) : "memory");
}

TANDEM_FN inline word add_relaxed(word& at, word value = 1) {
  word before;
  asm volatile("atom.relaxed.gpu.global.add.u64 %0, [%1], %2;" : "=l"(before) : "l"(&at), "l"(value) : "memory");
  return before;
}

TANDEM_FN inline word max_relaxed(word& at, word value) {
  word before;
  asm volatile("atom.relaxed.gpu.global.max.u64 %0, [%1], %2;" : "=l"(before) : "l"(&at), "l"(value) : "memory");
  return before;
}

TANDEM_FN inline word or_relaxed(word& at, word value) {
  word before;
  asm volatile("atom.relaxed.gpu.global.or.b64 %0, [%1], %2;" : "=l"(before) : "l"(&at), "l"(value) : "memory");
  return before;
}

TANDEM_FN inline word exchange_relaxed(word& at, word value) {
  word before;
  asm volatile("atom.relaxed.gpu.global.exch.b64 %0, [%1], %2;" : "=l"(before) : "l"(&at), "l"(value) : "memory");
  return before;
}

TANDEM_FN inline void replace_relaxed(word& at, word expected, word value) {
  atomicCAS(reinterpret_cast<unsigned long long*>(&at), expected, value);
}

// What the word publishes is in host memory already, and the caller has written nothing, so there is nothing to
// release.
TANDEM_FN inline void forward(word& to, word value) { store_relaxed(to, value); }

TANDEM_FN inline word load_cached(const word& from) {
  word value;
  asm volatile("ld.global.ca.u64 %0, [%1];" : "=l"(value) : "l"(&from) : "memory");
  return value;
}

// Programmatic dependent launch.
#if __CUDA_ARCH__ >= 900
TANDEM_FN inline void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }
TANDEM_FN inline void await_last_kernel() { asm volatile("griddepcontrol.wait;" : : : "memory"); }
#else
TANDEM_FN inline void let_next_kernel_start() {}
TANDEM_FN inline void await_last_kernel() {}
#endif

// The linker gives this memory to each kernel that can reach the caller, and the host sees it among the attributes.
// It is a whole line because nvlink puts state() after it, and ignores that one's alignment.
TANDEM_FN inline void mark_kernel_as_fallible() {
  __shared__ unsigned char mark[line_bytes];
  asm volatile("st.volatile.u8 [%0], 0;" : : "l"(mark));
}

TANDEM_FN inline word load_acquire(const word& from) {
  word value;
  asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(&from) : "memory");
  return value;
}

// An acquire empties the multiprocessor's L1 cache, under the other blocks there too. Hopper can do that apart from
// the load, from PTX 8.6 on.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
TANDEM_FN inline word poll(const word& from) { return load_relaxed(from); }
TANDEM_FN inline void end_polling() { asm volatile("fence.acquire.sys;" : : : "memory"); }
#else
TANDEM_FN inline word poll(const word& from) { return load_host(from); }
TANDEM_FN inline void end_polling() {}
#endif

TANDEM_FN inline void end_polling_host() { end_polling(); }

TANDEM_FN inline void prefetch(const void* at) { asm volatile("prefetch.global.L2 [%0];" : : "l"(at)); }

TANDEM_FN inline void add_release(word& to, word value) {
  asm volatile("red.release.gpu.global.add.u64 [%0], %1;" : : "l"(&to), "l"(value) : "memory");
}

TANDEM_FN inline void max_release(word& to, word value) {
  asm volatile("red.release.gpu.global.max.u64 [%0], %1;" : : "l"(&to), "l"(value) : "memory");
}

TANDEM_FN inline word add_acq_rel(word& at, word value = 1) {
  word before;
  asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], %2;" : "=l"(before) : "l"(&at), "l"(value) : "memory");
  return before;
}

TANDEM_FN inline unsigned load_local(const unsigned& from) { return *static_cast<const volatile unsigned*>(&from); }
TANDEM_FN inline void store_local(unsigned& to, unsigned value) { *static_cast<volatile unsigned*>(&to) = value; }

TANDEM_FN inline unsigned arrive_local(unsigned& at) {
  __threadfence_block();
  const unsigned before = atomicAdd(&at, 1U);
  __threadfence_block();
  return before;
}

[[noreturn]] TANDEM_FN inline void stop_thread() {
  asm volatile("exit;" : : : "memory");
  __builtin_unreachable();
}

}  // namespace tandem::detail::gpu::machine
