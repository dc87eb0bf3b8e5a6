// The part of the placer for what cannot wait until it is ready: chains, and users of cached memory.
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
  const unsigned device = earlier.device.value_or(0), side = task_costs::side_of(device);
  memo& mine = memo_of(costs);
  // A task that follows the one submitted n before it is taken to be in one of n chains, which share the sides.
  mine.chains = static_cast<float>(std::max<std::uint64_t>(earlier.distance, 1));
  const float loss = mine.meter.is_stream() && on_cores < tuning::short_task_ns
                         ? loss_of_pace(costs, device, mine.chains) * mine.chains
                         : costs.time_on(side) + tuning::device_link_ns - on_cores;

  const device_estimate there(devices_, costs, device);
  bool on_device = costs.time_on(side) != 0 && there.is_usable();
  if (!earlier.device) {
    on_device = on_device && earlier.can_move && loss < 0 && has_regretted(costs, -loss, there.round_trip());
  } else if (on_device && loss > 0) {
    on_device = earlier.can_move ? !has_regretted(costs, loss, there.round_trip()) : loss < there.round_trip();
  }

  if (on_device) {
    mine.meter.count_sent_to_device();
    if (!run_as_trial(task, cores)) assign(task, side, reason::neighbours);
  } else if (loss > 0 || costs.time_on(side) == 0) {
    if (is_device(mine.side)) mine.uses_left = 0;
    if (keep_if_tiny(costs, mine) && !run_as_trial(task, side)) assign(task, cores, reason::too_small);
  }
}

// How much sooner the first device would finish a task than the cores, if each had the data. Negative for a loss.
float placer::gain_with_copies(task_costs& costs, memo& mine) const {
  if (mine.gain_in_window) return *mine.gain_in_window;
  if (mine.meter.is_stream() && !costs.kind.loop && costs.time_on(cores) < tuning::short_task_ns &&
      costs.time_on(task_costs::side_of(0)) != 0)
    return mine.gain_in_window.emplace(-loss_of_pace(costs, 0, mine.cached_chains.chains()));
  const device_estimate there(devices_, costs, 0);
  // A device that is busy gets the task ahead of time.
  const float sending = there.is_idle() ? there.round_trip() : tuning::device_link_ns;
  const float alone = costs.time_on(cores) - costs.presumed_time_on(task_costs::side_of(0)) - sending;
  if (costs.kind.loop) return alone;
  return std::max(alone, gain_on_device(costs, 0, {pool_.for_cores.rough_size(), 0}).value_or(alone));
}

void placer::place_with_cached_memory(task_record& task, std::span<const viewed_range> views, buffer_group& group,
                                      cached_bytes to_move) {
  task_costs& costs = *task.costs();
  memo& mine = memo_of(costs);
  mine.cached_chains.add_task(views);
  constexpr unsigned device = task_costs::side_of(0);
  const float move_to_cores = time_to_move(to_move.for_cores), move_to_device = time_to_move(to_move.for_device);
  const float gain = costs.time_on(cores) != 0 ? gain_with_copies(costs, mine) : 0;
  // Whoever asked for a cache expects the device to win, so it has the benefit of the doubt.
  const bool is_measured = costs.time_on(cores) != 0 && costs.time_on(device) != 0;
  group.start_on(is_measured && gain < move_to_device - move_to_cores ? copy_side::host : copy_side::device);

  const bool is_on_device = group.side() == copy_side::device;
  const unsigned home = is_on_device ? device : cores, away = is_on_device ? cores : device;
  const float visit = 2 * (is_on_device ? move_to_cores : move_to_device);  // there and back

  if (run_as_trial(task, away, visit)) return;
  if (costs.time_on(cores) == 0 || costs.time_on(home) == 0) {
    assign(task, home, reason::unmeasured);
    return;
  }

  // A task that gains more than its own copies take goes by itself, and the group then loses only those.
  const float loss = is_on_device ? -gain : gain;
  group.add_loss(std::min(loss, visit));
  const unsigned side = loss > visit || is_on_device != (group.side() == copy_side::device) ? away : home;
  if (side == device) mine.meter.count_sent_to_device();
  assign(task, side, side == home && loss > 0 ? reason::cached_data : reason::sooner);
}

}  // namespace tandem::detail
