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
  if (costs.kind.loop && should_split(task)) return;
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

placer::comparison placer::compare_sides(task_costs& costs, const memo& mine) const {
  constexpr unsigned device = task_costs::side_of(0);
  const float on_cores = costs.time_on(cores), chains = mine.cached_chains.chains();
  comparison found{0, pace_on(costs, cores, chains), pace_on(costs, device, chains)};
  if (on_cores == 0) return found;
  if (mine.meter.is_stream() && !costs.kind.loop && on_cores < tuning::short_task_ns && costs.time_on(device) != 0) {
    found.gain = found.pace_on_cores - found.pace_on_device;
    found.is_by_pace = true;
    return found;
  }
  const device_estimate there(devices_, costs, 0);
  // Whoever asked for a cache expects the device to win, so it has the benefit of the doubt until it has been timed.
  const float running = costs.has_trial_due(device) ? costs.time_on(device) : costs.presumed_time_on(device);
  // A device that is busy gets the task ahead of time.
  found.gain = on_cores - running - (there.is_idle() ? there.round_trip() : tuning::device_link_ns);
  if (!costs.kind.loop)
    found.gain = std::max(found.gain, gain_on_device(costs, 0, {pool_.for_cores.rough_size(), 0}).value_or(found.gain));
  return found;
}

// Returns the side, and leaves the reason in the task.
unsigned placer::follow_group(task_record& task, memo& mine, buffer_group& group, cached_bytes to_move) const {
  constexpr unsigned device = task_costs::side_of(0);
  task_costs& costs = *task.costs();
  const comparison sides = compare_sides(costs, mine);
  const bool is_measured = costs.time_on(cores) != 0 && costs.time_on(device) != 0;
  if (group.is_new()) [[unlikely]] {
    const bool loses = is_measured && sides.gain < time_to_move(to_move.for_device) - time_to_move(to_move.for_cores);
    group.start_on(loses ? copy_side::host : copy_side::device, !is_measured);
  }

  const copy_side before = group.side();
  const bool is_on_device = before == copy_side::device;
  const unsigned home = is_on_device ? device : cores, away = is_on_device ? cores : device;
  const std::size_t to_move_away = is_on_device ? to_move.for_cores : to_move.for_device;
  task.why = reason::trial;
  if (to_move_away == 0 && costs.take_trial(away)) return away;
  if (group.is_on_trial() && !is_on_device && costs.time_on(cores) == 0) {
    // Nothing says how many such tasks the trial has time for.
    if (costs.take_trial(cores)) return cores;
    group.move_from(copy_side::host);
    return device;
  }

  const float pace = is_on_device ? sides.pace_on_device : sides.pace_on_cores;
  const float loss = (is_on_device ? -sides.gain : sides.gain) - (tuning::margin - 1) * pace;
  // A task that gains more than its own copies take, there and back, goes alone. The group then loses only those.
  const float visit = 2 * time_to_move(to_move_away);
  const bool is_on_trial = group.is_on_trial(), goes_alone = !is_on_trial && loss > visit;
  // Once a stream's data is with the group, one decision stands for the rest of its window.
  const bool stands = sides.is_by_pace && !goes_alone && (is_on_device ? to_move.for_device : to_move.for_cores) == 0;
  const auto tasks = static_cast<float>(stands ? mine.meter.left_in_window() : 1);
  group.add_loss(tasks * std::min(loss, visit));

  const bool leaves = goes_alone || group.side() != before;
  const bool begins_trial = leaves != is_on_device
                                ? group.add_work(copy_side::device, tasks * sides.pace_on_device, sides.pace_on_cores)
                                : group.add_work(copy_side::host, tasks * sides.pace_on_cores, sides.pace_on_device);
  const unsigned side = leaves != begins_trial ? away : home;
  if (begins_trial) costs.submitting_to(side).forget();
  if (stands && side == home) mine.group = &group;
  if (is_on_trial || begins_trial) return side;
  task.why = !is_measured ? reason::unmeasured : !leaves && loss > 0 ? reason::cached_data : reason::sooner;
  return side;
}

void placer::place_with_cached_memory(task_record& task, std::span<const viewed_range> views, buffer_group& group,
                                      cached_bytes to_move) {
  memo& mine = memo_of(*task.costs());
  mine.cached_chains.add_task(views);
  mine.group = nullptr;
  mine.uses_left = 0;
  mine.side = follow_group(task, mine, group, to_move);
  mine.why = task.why;
  if ((mine.side == cores ? to_move.for_cores : to_move.for_device) != 0) mine.meter.spoil_window();
  follow(task, mine);
}

}  // namespace tandem::detail
