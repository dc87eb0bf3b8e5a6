// Groups the tasks of a region into the nodes that resident workers run: batches and grids.
#pragma once

#include "runtime/backend.hpp"
#include "scheduler/gpu/batch.hpp"
#include "scheduler/replay/region.hpp"

namespace tandem::detail {

class gpu_queue;

struct device_node {
  bool is_grid() const { return shares != 0; }

  batch plan;  // one task for a grid, and none for a join
  unsigned shares = 0;
  bool folds = false, decides = false, is_sink = true;
  std::size_t partial_bytes = 0;
  std::vector<std::size_t> earlier, in_last_lap;  // indices of nodes
};

// They are in an order in which they can run.
std::vector<device_node> device_nodes_of(const region&, gpu_queue&);

}  // namespace tandem::detail
