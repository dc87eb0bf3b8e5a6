// The constants of this folder, each with its reason.
#pragma once

#include "runtime/sync.hpp"

namespace tandem::detail::tuning {

// Waking a thread takes 5 to 50 µs, so looking for work about that long costs at most as much as sleeping would.
inline constexpr auto search_time = 60us;
// The next loop will want every thread, and on the core that has its data. An uneven loop leaves some idle for longer.
inline constexpr auto search_time_after_loop = 250us;
// In a program of short loops, the next opens this soon after a thread has left the last.
inline constexpr auto time_between_brief_loops = 10us;
// A thread that goes from one such loop to the next looks everywhere else this often.
inline constexpr auto longest_without_search = 200us;
// Spinning offers the core to others after this long, which is several round trips to the GPU.
inline constexpr auto spin_before_yield = 20us;
// After emptying a shared queue, leave its producer's cache lines alone for this long: each look costs it a miss.
inline constexpr auto queue_quiet_time = 2us;
// A thread gets from the end of submit() to its wait within this time.
inline constexpr auto waiter_head_start = 2us;
inline constexpr std::size_t most_taken_at_once = 32;
// A worker has this much stack for nested waits and joins, on top of what every task starts with.
inline constexpr std::size_t nesting_stack = std::size_t{4} << 20;
// The most that nesting takes from a thread that the pool did not start. Past it, joins move to a worker.
inline constexpr std::size_t external_worker_stack = std::size_t{1} << 20;
// So nesting takes at most 1 GiB of stack in a runtime, and an endless recursion is an error and not the process's end.
inline constexpr unsigned most_deep_threads = 256;
// A recursion that has been refused stack this often without unwinding has branches that go on by themselves.
inline constexpr unsigned most_stack_refusals = 10'000;
// A surplus thread ends after it has been parked this long. Starting one again costs about 0.005% of that.
inline constexpr auto spare_lifetime = 1s;
// An application's thread runs a loop that it awaits only if it has a task's stack left, less this much. Usually its
// whole stack is just that large.
inline constexpr std::size_t waiter_stack_allowance = std::size_t{256} << 10;
// Past this many spare threads for blocked ones, another starts only when a wait has lasted a while.
inline constexpr unsigned eager_spares = 256;
// The size of the list of workers, which thieves read without a lock and so cannot move.
inline constexpr unsigned most_threads = 16384;

}  // namespace tandem::detail::tuning
