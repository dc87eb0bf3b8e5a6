// The constants of this folder, each with its reason.
#pragma once

#include "runtime/sync.hpp"

#include <tandem/gpu/ring.hpp>

namespace tandem::detail::tuning {

// Polling.

// A thread that streams tasks to the device also collects results, which takes it about 2 µs. It reads the clock
// after every few submissions, fewer of teams, which are slower.
inline constexpr auto time_between_polls = 16us;
inline constexpr unsigned sends_between_looks = 32, teams_between_looks = 8;
// The progress thread stands back while others poll, and checks this often that they still do.
inline constexpr auto progress_stand_back = 4us;
inline constexpr auto longest_stand_back = 24us;
// A trickle of submissions does not keep it back for longer than this.
inline constexpr auto longest_unpolled = 50us;
// When nothing has come back for this long, it asks the driver for faults and naps between polls.
inline constexpr auto progress_patience = 1ms;
inline constexpr auto progress_nap = 50us;
// While every CPU has a task to run, it naps after this long already: its spinning would take a core from one.
inline constexpr auto progress_patience_when_busy = 40us;

// A thread that submits beside others sends this many tasks at a time, which fills a batch.
inline constexpr std::size_t tasks_in_lane = 255;

// Batches.

// A batch goes on filling while a chain of this many is ahead of it, since each change of worker costs a microsecond.
inline constexpr unsigned chain_to_hold = 3;
// Longer chains are cut, so that their first results do not wait for their last.
inline constexpr unsigned most_steps = gpu::timed_steps;
inline constexpr std::size_t most_open_batches = 8;
// A batch costs the host 0.8 µs, so short teams share one, and wait this long for each other at most. Those of a chain
// would wait anyway. A batch's first task is cold, so with half as long tasks of 2.5 µs seemed too slow to go in
// threes.
inline constexpr float short_batch_ns = 16'000, chained_batch_ns = 64'000;
inline constexpr unsigned most_rounds = 8;
// So many tasks may queue to be sent ahead, which keeps a chain fed. Where more can run at once the host is the limit,
// and it does less for a task that is ready: a wavefront of 16,384 tiles took 18 ms so, 22 with four, and 29 with no
// limit.
inline constexpr std::size_t most_followers = 2;
// Learning from a batch costs as much as sending it. With this many out, one batch in so many pays that.
inline constexpr unsigned established_stream = 16, batches_per_look = 7;
// A batch of one-thread tasks this large has full warps, whose branches hold each other up.
inline constexpr std::size_t crowded_batch = 16;

// Grids, as measured on an H100.

// Handing shares to other workers and waiting for them takes 1.5 µs, so shares shorter than this are made fewer.
inline constexpr float brief_share_ns = 2000;
// A loop that takes the resident workers longer than this gains from a kernel, which has four times their threads.
// A reduction is usually awaited, and then a launch costs its whole latency.
inline constexpr float longest_resident_ns = 5000, longest_resident_reduction_ns = 12'000;
// The same in iterations for each thread of the workers, whatever the time.
inline constexpr float most_resident_rounds = 24, most_resident_reduction_rounds = 64;
// A loop that the workers run in one round gains only better code from a kernel, which must make up for the launch.
inline constexpr float longest_resident_round_ns = 15'000;
// One of teams leaves most workers free for other loops, which launches could not start as fast.
inline constexpr float longest_resident_teams_ns = 50'000;
// A loop that is within this factor of a limit runs on the workers now and then, to be timed there again. The gap
// between those runs doubles from the first number to the second.
inline constexpr unsigned grids_before_trial = 16, grids_between_trials = 1024;
inline constexpr float close_to_limit = 8;
// A kernel has up to so many times the blocks that fill the device, which evens out its end.
inline constexpr std::size_t waves_in_launch = 16;
// Below this a kernel's blocks are so short that starting them counts, and each takes several iterations a thread.
inline constexpr float cheap_iteration_ns = 0.02F;
// The kernel of an ordered loop that passes on results. 287 levels took 208 µs with 17 blocks, 218 with 33 and 230
// with 132, on an H200.
inline constexpr std::size_t least_recurrence_blocks = 32, iterations_for_recurrence_block = 4096;

// Streams.

// And as many again for tasks of high priority. CUDA has eight hardware queues by default.
inline constexpr std::size_t native_streams = 8;
// Threads that call the driver, and spin between calls. On an H100, a Cholesky factorisation with tiles of 512
// ran 1.8 times as fast with four as with one, and 2.1 times with eight.
inline constexpr unsigned most_native_threads = 4, cores_per_native_thread = 4;
// All but the first go to sleep this long after a task last waited for one. Seven times as long gained 1%.
inline constexpr auto native_help_time = 300us;
// A chain this far ahead of the device covers a nap, and is still far from filling the driver's queue.
inline constexpr std::size_t longest_chain = 64;
// A mark costs a third of a launch. In a chain of kernels shorter than this, only one in so many gets one.
inline constexpr float short_kernel_ns = 50'000;
inline constexpr std::size_t kernels_between_marks = 16;
// A thread that submits launches so many kernels in a row itself, which covers a step of most solvers.
inline constexpr std::size_t longest_callers_chain = 4;
// Tandem's own thread then checks this often that it goes on, which is longer than a launch takes. It takes over all
// the same when no task has ended for the second time, which must be under longest_charge_ns.
inline constexpr auto stream_stand_back = 10us;
inline constexpr auto longest_stream_stand_back = 150us;
// A graph or a reduction reports in memory, unless it fails. Asking the driver in between would delay seeing that.
inline constexpr std::size_t looks_between_fault_checks = 64;
// Resident workers leave room for this long after the last kernel or native task. Each change costs about 20 µs.
inline constexpr auto room_time = 1ms;
// A launch and an event, from the first call until the host sees the end.
inline constexpr float native_call_ns = 10'000;
// A longer gap between two looks at the streams is no nap, but a library that loads its code or a thread that was
// descheduled. It must not count as the device's time.
inline constexpr float longest_charge_ns = 200'000;

}  // namespace tandem::detail::tuning
