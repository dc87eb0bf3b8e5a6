// The constants of this folder, each with its reason.
#pragma once

#include "runtime/sync.hpp"

namespace tandem::detail::tuning {

// Below this, the cores' own queue is enough cheaper than the one that devices take from to matter.
inline constexpr float short_task_ns = 20'000;
// Sleeping threads wake within this many decisions. If the cores take nothing for longer, they have other work.
inline constexpr unsigned most_idle_decisions = 16;
// What a task with views costs its submitter. A side that runs tasks faster than this keeps up with any stream.
inline constexpr float host_task_ns = 250;
// Tasks that come faster than this are a stream, whose submitter may be the bottleneck.
inline constexpr float stream_interval_ns = 1500;
// A decision stands for tasks that keep a side busy this long, and for a window of them at most.
inline constexpr float decision_ns = 8000;
// What following a predecessor costs on a device, beyond what it costs on a core.
inline constexpr float device_link_ns = 300;
// When no core has taken from their queue for this long, a device looks at its oldest task whatever the others are.
inline constexpr float neglect_ns = 1'000'000;

}  // namespace tandem::detail::tuning
