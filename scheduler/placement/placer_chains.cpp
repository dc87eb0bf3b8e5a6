// The part of the placer for tasks with unfinished predecessors, which gain from being sent ahead.
#include "scheduler/placement/device_estimate.hpp"
#include "scheduler/placement/placer.hpp"

namespace tandem::detail {
namespace {

// Moving pays once staying has cost as much. A chain then loses at most one move's cost to one that knew its length.
bool has_regretted(task_costs& costs, float loss, float cost_of_moving) {
  const float regret = costs.regret + loss;
  costs.regret = regret < cost_of_moving ? regret : 0;
  return regret >= cost_of_moving;
}

}  // namespace

void placer::place_waiting(task_record& task, const predecessor_summary& earlier) {
  task_costs& costs = *task.costs();
  const float on_cores = costs.time_on(cores);
  if (on_cores == 0 || (!costs.is_sure_of_cores() && on_cores < tuning::long_task_ns)) return;
  if (costs.kind.loop && should_split(task)) return;
  const unsigned device = earlier.device.value_or(0), side = task_costs::side_of(device);
  memo& mine = memo_of(costs);
  // A task that follows the one submitted n before it is taken to be in one of n chains, which share the sides.
  mine.chains = static_cast<float>(std::max<std::uint64_t>(earlier.distance, 1));
  mine.mixed_for = earlier.has_other_types ? tuning::samples_to_trust : 0;
  if (const unsigned best = side_for_stream(mine); best != either_side) {
    send_stream(task, mine, best);
    return;
  }

  const float loss = mine.meter.is_stream() && on_cores < tuning::short_task_ns
                         ? (pace_on(mine, side, mine.chains) - pace_on(mine, cores, mine.chains)) * mine.chains
                         : costs.time_on(side) + tuning::device_link_ns - on_cores;
  const device_estimate there(devices_, costs, device);
  bool on_device = costs.time_on(side) != 0 && there.is_usable();
  if (!earlier.device) {
    on_device = on_device && earlier.can_move && loss < 0 && has_regretted(costs, -loss, there.round_trip());
  } else if (on_device && loss > 0) {
    on_device = earlier.can_move ? !has_regretted(costs, loss, there.round_trip()) : loss < there.round_trip();
  }

  if (on_device) {
    if (!run_as_trial(task, cores)) decide(task, mine, side, reason::neighbours, 0);
  } else if (is_tiny(costs) && (loss > 0 || costs.time_on(side) == 0) && !run_as_trial(task, side)) {
    send_lone(task, mine, cores);
  }
}

}  // namespace tandem::detail
