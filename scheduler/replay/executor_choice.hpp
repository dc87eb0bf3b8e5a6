// Which executor gets a graph whose tasks are all for the GPU. It goes by the loops' lengths, since many graphs are
// replayed only once.
#pragma once

#include "runtime/backend.hpp"
#include "scheduler/replay/region.hpp"

#include <deque>

namespace tandem::detail {

// Whether a recorded task can be part of a stored_graph, and of a kernel_graph.
bool suits_resident_workers(const task_record&);
bool suits_kernel_graph(task_record&);

// Whether a replay would probably end sooner as a kernel_graph. The other way is a stored_graph if the tasks
// `suit_workers`, and otherwise to submit them as children.
bool gains_from_kernels(const std::deque<region>&, bool suit_workers, const device_description&);

}  // namespace tandem::detail
