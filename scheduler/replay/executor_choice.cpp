#include "scheduler/replay/executor_choice.hpp"

#include "scheduler/gpu/grid_plan.hpp"
#include "scheduler/gpu/inbox_list.hpp"
#include "scheduler/replay/tuning.hpp"

#include <tandem/gpu/graph_layout.hpp>

namespace tandem::detail {
namespace {

bool needs_no_core(const task_record& task) { return task.where == placement::gpu && !task.kind->starts_on_core; }

// These two return nanoseconds.
float gain_of_loop(task_record& loop, const device_description& device) {
  const gpu_kind& kind = *loop.kind->gpu;
  const grid_plan plan(loop, device);
  const float rounds = plan.rounds_on(usual_grid_workers(device));
  const float link = plan.takes_one_worker() ? 0 : tuning::link_gain_ns;
  const float running =
      kind.grid->is_ordered ? std::min(rounds, 1.F) * tuning::ordered_gain_ns : rounds * tuning::round_gain_ns;
  return link + running + (kind.needs_stream ? tuning::host_trip_ns : 0);
}

float gain_of_region(const region& recorded, const device_description& device) {
  float gain = 0;
  std::size_t threads = 0;
  std::vector<std::size_t> launches_at(recorded.nodes().size());  // by depth
  for (const region::node& each : recorded.nodes()) {
    if (!each.task) continue;
    const gpu_kind& kind = *each.task->kind->gpu;
    if (kind.grid != nullptr) gain += gain_of_loop(*each.task, device);
    if (!kind.is_team()) {
      ++threads;
    } else if (launches_at[each.depth]++ != 0 || kind.grid == nullptr) {
      gain -= tuning::small_launch_ns;  // the workers would run it beside another, or in a batch
    }
  }
  const std::size_t side_by_side = threads_for_steps(device);
  const std::size_t small_launches =
      std::max<std::size_t>((threads + side_by_side - 1) / side_by_side, recorded.condition ? 1 : 0);
  return gain - static_cast<float>(small_launches) * tuning::small_launch_ns;
}

}  // namespace

bool suits_resident_workers(const task_record& task) { return needs_no_core(task) && !task.kind->gpu->needs_stream; }

// Heavy tasks that are no loops would have to wait for each other. One that sends to an actor may wait for the actor's
// own work on the device, for which its successors would leave no room.
bool suits_kernel_graph(task_record& task) {
  if (!needs_no_core(task) || task.kind->is_native()) return false;
  const gpu_kind& kind = *task.kind->gpu;
  return kind.alignment <= gpu::line_bytes && (!kind.needs_stream || kind.grid != nullptr) &&
         !refers_to_an_actor(task, {});
}

bool gains_from_kernels(const std::deque<region>& regions, bool suit_workers, const device_description& device) {
  if (regions.size() > gpu::graph_ticket::most_regions) return false;
  float gain = suit_workers ? -tuning::kernel_replay_ns : 0;
  std::size_t loop_start = regions.size();  // of the outermost loop so far, going backwards
  for (std::size_t index = regions.size(); index-- != 0;) {
    const region& each = regions[index];
    if (each.goes_back(index)) loop_start = std::min(loop_start, each.next_if_true);
    const float runs = index >= loop_start ? tuning::presumed_iterations : 1;
    // The host guesses wrongly when a loop ends, and at every other run_if. Children would always wait for it.
    const bool is_outermost = each.goes_back(index) && each.next_if_true == loop_start;
    const float trips = !each.condition || !suit_workers ? 0 : is_outermost ? 1 : runs / 2;
    gain += runs * gain_of_region(each, device) - trips * tuning::host_trip_ns;
  }
  return gain > 0;
}

}  // namespace tandem::detail
