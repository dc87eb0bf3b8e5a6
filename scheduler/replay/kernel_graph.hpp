// A recording whose tasks run one after another as launches in a stream, as tandem/gpu/graph_launch.hpp describes.
//
// A kernel that is compiled for one loop has four times the threads of the resident workers, and the device passes from
// one kernel to the next sooner than they meet. But kernels do not run side by side, and the host must enqueue them.
#pragma once

#include "scheduler/gpu/batch.hpp"
#include "scheduler/gpu/graph_run.hpp"
#include "scheduler/replay/cached_places.hpp"
#include "scheduler/replay/region.hpp"
#include "scheduler/replay/variables.hpp"

#include <deque>
#include <map>

namespace tandem::detail {

class gpu_queue;

// The launches of a graph's regions in one stream, and the device memory of their arguments.
struct graph_launches {
  struct of_region {
    launch_list once, repeated;  // the second is empty unless the region is the whole body of a loop
    std::size_t likely_next;
    gpu::word tasks;
  };

  std::vector<of_region> regions;
  owned_block arguments;
};

// Where a replay that has been suspended goes on. Its variables are still in the graph's device memory.
struct resumption {
  std::size_t region;
  gpu::word tasks_run;
};

// Its replays must take turns.
class kernel_graph {
 public:
  kernel_graph(const std::deque<region>&, const variable_table&, cached_places, gpu_queue&, address_space&);

  // Starts a replay or resumes it. The feed sets `from` if it is suspended.
  std::unique_ptr<graph_feed> start(kernel_stream&, const device_cache*, bool cancellable, const gpu::graph_arguments&,
                                    std::optional<resumption>& from);
  const task_record& task_at(gpu::failure_place) const;

 private:
  // One launch: a loop or a team, or else one-thread tasks.
  struct node {
    task_record* alone = nullptr;
    batch steps = {};
    bool ends_region = false;
  };

  // What a stream's launches were planned for.
  struct planned {
    cached_places cached;
    bool cancellable = false;
    std::shared_ptr<graph_launches> launches;
  };

  void add_region(const region&, bool is_last, gpu_queue&);
  node& add_steps();
  std::shared_ptr<graph_launches> plan(kernel_stream&, const device_cache*, bool cancellable);
  planned_launch plan_node(node&, std::size_t region, kernel_stream&, const packing&, bool cancellable,
                           unsigned char* args, const void* args_on_device);
  unsigned turn_of(std::size_t region) const;
  unsigned char* variables() const { return static_cast<unsigned char*>(variables_.get()); }

  const std::deque<region>& regions_;
  const device_description& device_;
  address_space& memory_;
  const cached_places cached_;
  const bool has_parameters_;
  owned_block variables_;
  std::vector<node> nodes_;
  std::vector<std::size_t> first_nodes_{0};  // of each region, and then the end
  std::map<const kernel_stream*, planned> planned_;
};

}  // namespace tandem::detail
