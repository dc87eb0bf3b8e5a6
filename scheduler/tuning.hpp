// The scheduler's constants, each with its reason.
#pragma once

#include "runtime/sync.hpp"

#include <tandem/gpu/ring.hpp>

namespace tandem::detail::tuning {

// Waking a thread takes 5 to 50 µs, so looking for work about that long costs at most as much as sleeping would.
inline constexpr auto search_time = 60us;
// A waiter polls this long: a launch and a small task on the GPU, or the uneven end of a stolen branch, fit in it.
inline constexpr auto wait_spin_time = 150us;
// Spinning offers the core to others after this long, which is several round trips to the GPU.
inline constexpr auto spin_before_yield = 20us;
// After emptying a shared queue, leave its producer's cache lines alone for this long: each look costs it a miss.
inline constexpr auto queue_quiet_time = 2us;
inline constexpr std::size_t most_taken_at_once = 32;

// Submissions share a counter in cohorts of this many, so that the submitter touches it only once.
inline constexpr std::uint32_t cohort_size = 1024;
// About 15 MB of tasks, and enough look-ahead for a wavefront a thousand wide to fill 64 cores.
inline constexpr std::uint64_t pending_limit = 65536;
// How long a submitter at the limit waits for any task to finish before the limit, and this, double.
inline constexpr auto first_patience = 50ms;
// It waits so many times as long while only other tasks finish, which those of a pipeline or an actor may do for ever.
inline constexpr unsigned patience_with_streams = 32;

// Every task starts with the 8 MiB that a main thread has, however deeply it is nested in waits.
inline constexpr std::size_t nesting_stack = std::size_t{4} << 20;
inline constexpr std::size_t worker_stack = nesting_stack + (std::size_t{8} << 20);
// The size of an application thread's stack is unknown; past this much of it, joins move to a worker.
inline constexpr std::size_t guest_stack = std::size_t{1} << 20;

// Past this many threads standing in for blocked ones, another starts only when a wait has lasted a while.
inline constexpr unsigned eager_spares = 256;
inline constexpr unsigned most_threads = 16384;
inline constexpr auto first_wait_check = 1ms;
inline constexpr auto first_cycle_check = 16ms;
inline constexpr auto longest_wait_check = 1s;
// Ctrl-C feels immediate within a tenth of a second.
inline constexpr auto interrupt_check = 50ms;
// A host's thread goes back to it this often, for the host's other work and limits.
inline constexpr auto hosted_turn = 10ms;
// In a hosted pool, a core is idle for as long as an outside waiter polls. A round trip to the GPU still fits in this.
inline constexpr auto hosted_spin_time = 20us;
// A hosted pool that finishes nothing for this long may get a thread beyond its limit. Few tasks take longer.
inline constexpr auto hosted_stall = 1s;
// Past this many queued jobs, a hosted pool's outside waiter leaves its task to a stand-in, which also empties the
// queue.
inline constexpr std::size_t most_spent_entries = 1024;
// How many edges a waiter follows to learn whether a job is one that it needs.
inline constexpr std::size_t relation_budget = 256;

// A chunk of a loop should dwarf the 60 ns that it costs to fork and time it.
inline constexpr auto chunk_time = 20us;
// A piece of a loop ends in a barrier that costs about 10 µs, and the other side may be waiting for it.
inline constexpr auto piece_time = 1ms;

// A pipeline's station takes as many waiting items at once as last this long, to spread the cost of its lock.
inline constexpr float stage_piece_ns = 20'000;
// Summoning another attendant, and the cache misses of sharing the work with it, cost about this much.
inline constexpr float shared_piece_ns = 600;
// An attendant that is busy for less than this is back sooner than another could be woken.
inline constexpr float brief_piece_ns = 8000;
// A send that is slow has started the device's workers or lost its core, and the next will be quick again.
inline constexpr float brief_send_ns = 2 * stage_piece_ns;
// A sweep reads the clock after this many items, so a stage that turns slow is soon noticed.
inline constexpr float most_swept = 32;
// Reading the clock twice is 2% of this. Quicker stations are timed by samples.
inline constexpr float timed_stage_ns = 2500, stage_weight = 1.F / 4;
// A stage that takes this long may be waiting for input, and the cost of a change of threads is lost in it.
inline constexpr float blocking_stage_ns = 100'000;

// A listener queues behind other tasks after this many messages, or this many turns that followed each other.
inline constexpr unsigned messages_in_a_turn = 64, turns_in_a_row = 16;
// A parked actor that polls reads the clock about once in two microseconds.
inline constexpr unsigned looks_between_clocks = 64;

// A launch has four times the threads of the resident workers, and costs what they do in this many rounds.
inline constexpr std::size_t launch_rounds = 4;
// A piece grows to fill a launch if it would then last at most this long on the resident workers. A launch is usually
// several times quicker, since its threads hide each other's waits for memory.
inline constexpr auto longest_piece_to_launch = 8ms;

// A thread that streams tasks to the device also collects results, which takes it about 2 µs. It reads the clock
// after every few submissions, fewer of teams, which are slower.
inline constexpr auto time_between_polls = 16us;
inline constexpr unsigned sends_between_looks = 32, teams_between_looks = 8;
// The agent's thread stands back while others poll, and checks this often that they still do.
inline constexpr auto agent_stand_back = 4us;
inline constexpr auto longest_stand_back = 24us;
// A trickle of submissions does not keep it back for longer than this.
inline constexpr auto longest_unpolled = 50us;
// It outlasts the workers' idle limit, so that a task sent to resident workers never pays for waking it.
inline constexpr auto agent_linger = 300us;
// When nothing has come back for this long, it asks the driver for faults and naps between polls.
inline constexpr auto agent_patience = 1ms;
inline constexpr auto agent_nap = 50us;
// While every CPU has a task to run, it naps after this long already: its spinning would take a core from one.
inline constexpr auto agent_patience_in_crowd = 40us;
// A batch goes on filling while a chain of this many is ahead of it, since each change of worker costs a microsecond.
inline constexpr unsigned chain_to_hold = 3;
// Longer chains are cut, so that their first results do not wait for their last.
inline constexpr unsigned most_steps = gpu::timed_steps;
inline constexpr std::size_t most_open_batches = 8;
// The host spends 0.4 µs on each batch of a replay, and a program may have to wait 250 µs for the resident workers.
inline constexpr std::size_t least_program = 1024;
// A task's `slot` has room for the rings of this many, with two classes of workers each.
inline constexpr unsigned most_gpus = 16;

// Streams for native tasks, and as many again for those of high priority. CUDA has eight hardware queues by default.
inline constexpr std::size_t native_streams = 8;
// Threads that call their functions, and spin between calls. On an H100, a Cholesky factorisation with tiles of 512
// ran 1.8 times as fast with four as with one, and 2.1 times with eight.
inline constexpr unsigned most_native_threads = 4, cores_per_native_thread = 4;
// All but the first go to sleep this long after a task last waited for one. Seven times as long gained 1%.
inline constexpr auto native_help_time = 300us;
// A chain this far ahead of the device covers a nap, and is still far from filling the driver's queue.
inline constexpr std::size_t longest_chain = 16;
// Resident workers leave room for this long after the last native task: two leases, so that tasks of the two kinds
// can alternate.
inline constexpr auto native_room_time = 10ms;

// The cost model's constants are floats of nanoseconds, as measured on an H100 with a Xeon.
// Timing a task costs 50 ns and a contended cache line: 1% of a task this long, and of every so many shorter ones.
inline constexpr float always_timed_ns = 20'000;
inline constexpr unsigned sampling_period = 61;  // prime, so that tasks of alternating types all get their turn
// Trials take an eighth of the time at first, and less with each, down to 1 part in `trial_patience`.
inline constexpr unsigned trial_patience_step = 8, trial_patience = 128;
// A first run is cold, and a whole chain must not be sent away on its word.
inline constexpr unsigned samples_to_trust = 3;
inline constexpr unsigned trials_credited_to_guess = 4;
// A median that grows by this factor at once has met other work, and not noise.
inline constexpr float drift = 3;
// Until it is timed: one thread of a GPU has a third of a core's clock, and issues one instruction in four or more.
inline constexpr float gpu_thread_slowness = 20;
inline constexpr float round_trip_ns = 4000;  // until it is timed
// A launch and an event, from the first call until the host sees the end.
inline constexpr float native_call_ns = 10'000;
// A longer gap between two looks at the streams is no nap, but a library that loads its code or a thread that was
// descheduled. It must not count as the device's time.
inline constexpr float longest_charge_ns = 200'000;
// Below this, the cores' own queue is enough cheaper than the one that devices take from to matter.
inline constexpr float short_task_ns = 20'000;
// Sleeping threads wake within this many verdicts. If the cores take nothing for longer, they have other work.
inline constexpr unsigned most_idle_verdicts = 16;
// How fast a submitter's time for a send is learned, and forgotten over some thousands of verdicts.
inline constexpr float sending_weight = 1.F / 16, sending_decay = 0.9998F;
// Tasks that come faster than this are a stream, whose submitter may be the bottleneck.
inline constexpr float stream_interval_ns = 1500;
// A verdict stands for tasks that keep a side busy this long, and for so many at most.
inline constexpr float verdict_ns = 8000, longest_verdict = 128;
// What following a predecessor costs on a device, beyond what it costs on a core.
inline constexpr float device_link_ns = 300;
// Between PCIe 4 and 5. It only sizes estimates that measured times then correct.
inline constexpr float bus_bytes_per_ns = 36;
inline constexpr float copy_start_ns = 15'000;

// When no core has taken from their queue for this long, a device looks at its oldest task whatever the others are.
inline constexpr float neglect_ns = 1'000'000;
// A loop is shared only if each side would get this much of it, and it takes several launches' time.
inline constexpr float least_share_of_loop = 0.06F;
inline constexpr float least_shared_loop_ns = 60'000;

// Teams of 256, 128, 64 and 32. A warp is the narrowest that does not diverge from its neighbours.
inline constexpr unsigned team_widths = 4;
inline constexpr unsigned most_rounds = 8;
// Choosing a shape and learning from a batch cost as much as sending it. In a stream, one batch in so many pays that.
inline constexpr unsigned batches_per_look = 7;
// A batch of one-thread tasks this large has full warps, whose branches hold each other up.
inline constexpr std::size_t crowded_batch = 16;

// What a task with views costs its submitter.
inline constexpr float host_task_ns = 250;
// What a batch costs the host to publish and retire, and a worker to draw, stage and report.
inline constexpr float host_batch_ns = 800, worker_batch_ns = 4000;
// Batching may add this much to a task's latency, or this share of the time that tasks have kept coming.
inline constexpr float short_batch_ns = 8000, batch_share_of_stream = 1.F / 16;
// Longer than a submitter's pause for a poll.
inline constexpr auto gap_between_streams = 50us;
// A stream that has this many batches out is expected to last as long as the one before.
inline constexpr unsigned established_stream = 16;
// Ratios of times: two that count as equal, a gain that is more than noise, and a halving of the team that gains
// nothing.
inline constexpr float as_quick = 1.1F, worthwhile_gain = 1.05F, hopeless_slowdown = 1.9F;
// Load alone scatters the times of like tasks by a tenth or two. A long task keeps a worker busier than the host.
inline constexpr float uneven_scatter = 0.4F, scatter_weight = 1.F / 32, long_task_ns = 200'000;
// One choice in so many tries another width: until each has been timed a few times, and afterwards.
inline constexpr unsigned samples_of_a_width = 3, first_width_trials = 2, later_width_trials = 64;

}  // namespace tandem::detail::tuning
