// Selects the primitives that the worker loop stands on. A worker is a block of threads that share a barrier and a
// worker_state. Each machine header defines, in namespace tandem::detail::gpu::machine:
//
//   rank(), threads(), block(), state()   who and where the caller is
//   full_threads()                        threads() of a block that is not narrowed, as a constant if possible
//   always_divides                        whether a team always has the width that its type states
//   sync(), any(vote)                     barriers over the block's threads that have not left
//   warp_size(), sync_warp(), shuffle()   the same over a warp, and 32 bits from another of its lanes
//   shuffle_xor()                         shuffle() from the lane whose number differs in these bits
//   sync_whole_warp()                     sync_warp() that returns whether all the lanes are still there
//   any_in_team(team, width, vote)        a barrier over several warps, none of which may have left altogether
//   wall()                                a clock that all blocks share, and that may be slow to read
//   now(), pause()                        a clock in the back end's ticks, and a short rest while polling
//   load_host(), store_host()             acquire and release towards the host
//   forward()                             passes on a word from load_host() to another block's load_host()
//   *_relaxed(), load_acquire(), max_release(), add_acq_rel()   atomics between blocks; most return the old value
//   poll(), end_polling()                 load_acquire() in two parts, of which only the second empties a cache
//   end_polling_host()                    the same for a word from forward()
//   add_release()                         add_acq_rel() that does not wait for an answer
//   vote()                                a bit from each of the first 32 lanes of a warp
//   prefetch()                            starts to bring device memory into the cache that all blocks share
//   computed_now()                        returns its argument, which the compiler cannot put off computing
//   let_next_kernel_start(), await_last_kernel()  for kernels of one stream that overlap, where the device has those
//   mark_kernel_as_fallible()             lets the host tell which of such kernels can call tandem::fail
//   load_cached()                         reads a word that only an earlier kernel has written
//   load_local(), store_local(), arrive_local()   the same between the threads of one block
//   stop_thread()                         ends the calling thread from inside a task (on AMD, its whole wave)
#pragma once

#if defined(__CUDA_ARCH__)
#include <tandem/gpu/machine_cuda.hpp>
#define TANDEM_DEVICE_PASS 1
#elif defined(__HIP_DEVICE_COMPILE__)
#include <tandem/gpu/machine_amdgpu.hpp>
#define TANDEM_DEVICE_PASS 1
#else
#include <tandem/gpu/machine_host.hpp>
#define TANDEM_DEVICE_PASS 0
#endif

// Goes before a loop that a GPU compiler would unroll at the cost of many registers.
#if TANDEM_DEVICE_PASS
#define TANDEM_NO_UNROLL _Pragma("unroll 1")
#else
#define TANDEM_NO_UNROLL
#endif
