// The constants of this folder, each with its reason.
#pragma once

#include "runtime/sync.hpp"

#include <cstddef>

namespace tandem::detail::tuning {

// A view that conflicts with more tasks than this follows them through one empty node, which later views share. That
// bounds the edges of each task. Up to here a worker polls them side by side, which is quicker than one more link.
inline constexpr std::size_t most_direct_conflicts = 64;

// The iterations of a loop overlap if its body has at most so many tasks. The edges between them may be the square.
inline constexpr std::size_t most_overlapping_tasks = 128;

// Graphs that run as kernels, as measured on an H100.

// What a kernel saves for each round that a loop would take the resident workers.
inline constexpr float round_gain_ns = 800;
// What it saves in passing on to the next, if several workers would have to meet.
inline constexpr float link_gain_ns = 500;
// What it saves for an ordered loop that fills them, whose iterations follow each other. A longer one counts no more.
inline constexpr float ordered_gain_ns = 40'000;
// A launch of one block, or of a loop that leaves the device idle.
inline constexpr float small_launch_ns = 2000;
// From a kernel's end until the host has started the next.
inline constexpr float host_trip_ns = 15'000;
// What a replay in a stream takes to start and end, beyond one on the workers.
inline constexpr float kernel_replay_ns = 25'000;
inline constexpr float presumed_iterations = 32;

// A loop's body is repeated to make a list of about so many launches. Each list costs the device 3 µs, and at the
// loop's end each launch of up to two lists costs 1 µs. So its first few iterations have a list each.
inline constexpr std::size_t launches_in_list = 32;
inline constexpr unsigned single_iterations = 4;
// A list is quick if it takes less than a lease of the workers, and what the host needs to launch a very long one.
inline constexpr auto quick_list_time = 5ms;
inline constexpr auto quick_launch_time = 10us;
// One runs while the host enqueues the next.
inline constexpr std::size_t lists_in_flight = 2;
// A graph keeps a stream that others wait for until it has had so many lists. Giving way takes a few trips to the host,
// which should be little beside the four full lists that follow the single iterations. This one is not measured.
inline constexpr std::size_t lists_before_giving_way = single_iterations + 4;

}  // namespace tandem::detail::tuning
