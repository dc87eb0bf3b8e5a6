// The constants of this folder, each with its reason.
#pragma once

#include "runtime/sync.hpp"

namespace tandem::detail::tuning {

// Below this, the cores' own queue is enough cheaper than the one that devices take from to matter.
inline constexpr float short_task_ns = 20'000;
// A device that is this many times slower than the cores adds less to a stream of short tasks than sharing it costs.
inline constexpr float most_shared_slowness = 3;
// Whether the cores are awake and hold its data decides the time of a loop shorter than this.
inline constexpr float short_loop_ns = 40'000;
// So many of those follow one that is tried on the cores, which covers an iteration of most solvers.
inline constexpr unsigned loops_joining_trial = 8;
// The cores fetch the data of a longer loop while they work, or have no room for it anyway.
inline constexpr float longest_refetching_ns = 10'000;
// What a task costs its submitter when both sides are in use. Sharing gains nothing over a side that is faster than
// this.
inline constexpr float host_task_ns = 500;
// The same for short tasks, which also run slower when shared, since their data keeps leaving the cores' caches.
inline constexpr float least_shared_short_ns = 1000;
// Tasks that come faster than this are a stream, whose submitter may be the bottleneck.
inline constexpr float stream_interval_ns = 1500;
// The same for tasks that either side soon finishes. One with ten views can take its submitter 4 µs.
inline constexpr float tiny_stream_interval_ns = 8000;
// A decision stands for tasks that keep a side busy this long, and for a window of them at most.
inline constexpr float decision_ns = 8000;
// It stands for longer where the queues do not count: on cached memory, or if each loop is awaited.
inline constexpr float lasting_decision_ns = 200'000;
// One for a stream stands for so many, and for the second once its pace is known. Weighing takes up to 3 µs, mostly in
// cache misses.
inline constexpr unsigned most_following = 512, most_following_known_pace = 4096;
// With this many chains of short tasks, neither side waits for a predecessor.
inline constexpr unsigned most_chains = 64;
// In a stream, a core takes this much longer than a device to go from one task of a chain to the next.
inline constexpr float core_link_ns = 150;
// Outside a stream, what following a predecessor costs on a device, beyond what it costs on a core.
inline constexpr float device_link_ns = 300;
// When no core has taken from their queue for this long, a device looks at its oldest task whatever the others are.
inline constexpr float neglect_ns = 1'000'000;

}  // namespace tandem::detail::tuning
