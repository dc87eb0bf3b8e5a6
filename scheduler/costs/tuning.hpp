// The constants of this folder, each with its reason.
#pragma once

#include "runtime/sync.hpp"

namespace tandem::detail::tuning {

// A chunk of a loop should dwarf the 60 ns that it costs to fork and time it.
inline constexpr auto chunk_time = 20us;
// Work of about this length is long beside a change of sides or threads, and short beside a whole run.
inline constexpr auto piece_time = 1ms;
// It outlasts the workers' idle limit, so that a task sent to resident workers never pays for waking it.
inline constexpr auto progress_idle_time = 300us;
// A task's `slot` has room for the rings of this many.
inline constexpr unsigned most_gpus = 16;
// The cost model's constants are floats of nanoseconds, as measured on an H100 with a Xeon.
// Views of up to so many bytes, a few cache lines, say nothing about a task's time. They all count as one size.
inline constexpr std::size_t few_bytes = 255;
// Timing a task costs 50 ns and a contended cache line: 1% of a task this long, and of every so many shorter ones.
inline constexpr float always_timed_ns = 20'000;
inline constexpr unsigned sampling_period = 61;  // prime, so that tasks of alternating types all get their turn
// The first trial takes an eighth of the time. Each comes four times later than the last, down to 1 part in 128.
inline constexpr float first_trial_patience = 8, patience_growth = 4, most_trial_patience = 128;
// A side that is k times slower is tried k * k times more rarely, up to this.
inline constexpr float most_lag = 8;
// A group of cached buffers works for this many times the cost of a trial before it has one, and that grows with each
// move. A small one is so tried after 20 ms, 0.3 s and 5 s, and then every 20 s.
inline constexpr float first_group_patience = 32, most_group_patience = 32'768;
// Times that are closer than this factor are within each other's noise.
inline constexpr float margin = 1.05F;
// A loop is split only if that could save this part of its time, and what it takes to start and await a second loop.
inline constexpr float least_split_gain = 0.2F, least_split_gain_ns = 20'000;
// A split that has lost is tried again after so many loops, and then takes under 1% of them.
inline constexpr unsigned loops_between_splits = 640;
// The device's part of a split loop changes by so much at a time, which bounds what the search for it loses.
inline constexpr float split_step = 1.F / 32;
// After so many slow serial runs, a loop is tried on one thread only twice in about a thousand.
inline constexpr unsigned most_slow_serial_runs = 8;
// What a trial costs beside its run: the side's threads are asleep, and spin for a while afterwards.
inline constexpr float waking_ns = 300'000;
// A first run is cold, so it alone must not move a whole chain of tasks to the other side.
inline constexpr unsigned samples_to_trust = 3;
// A trial of a loop on the cores lasts as long as waking them, but for this many runs at most.
inline constexpr unsigned longest_trial = 24;
// One run of a task this long is enough to trust.
inline constexpr float long_task_ns = 200'000;
// A median that grows by this factor at once has met other work, and not noise.
inline constexpr float drift = 3;
// Until it is timed: one thread of a GPU has a third of a core's clock, and issues one instruction in four or more.
inline constexpr float gpu_thread_slowness = 20;
inline constexpr float round_trip_ns = 4000;  // until it is timed
// Between PCIe 4 and 5. It only sizes estimates that measured times then correct.
inline constexpr float bus_bytes_per_ns = 36;
inline constexpr float copy_start_ns = 15'000;
// What a view costs its submitter if its bytes must be copied first, even as part of another copy.
inline constexpr float copy_submit_ns = 1000;

// A submitter reads the clock once in so many tasks of a type.
inline constexpr unsigned tasks_in_window = 128;
// No submit takes less, so a side whose figure is unknown is assumed to take this, and gets to be timed.
inline constexpr float least_submit_ns = 64;

}  // namespace tandem::detail::tuning
