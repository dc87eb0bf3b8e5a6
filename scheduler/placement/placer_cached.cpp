// The part of the placer for users of cached memory, which are placed when they are submitted, since their copies must
// be submitted first. They follow their buffer_group, whose side is their *home*, and the other is *away*.
#include "scheduler/placement/device_estimate.hpp"
#include "scheduler/placement/placer.hpp"

#include <cmath>

namespace tandem::detail {
namespace {

// Only it has copies.
constexpr unsigned first_device = task_costs::side_of(0);

unsigned side_with(copy_side copy) { return copy == copy_side::host ? task_costs::cores : first_device; }
copy_side copy_on(unsigned side) { return side == task_costs::cores ? copy_side::host : copy_side::device; }
unsigned other_than(unsigned side) { return side == task_costs::cores ? first_device : task_costs::cores; }

float time_to_copy(cached_bytes lacking, unsigned side) {
  return time_to_move(side == task_costs::cores ? lacking.for_cores : lacking.for_device);
}

}  // namespace

placer::comparison placer::compare_sides(task_costs& costs, const memo& mine) const {
  const float on_cores = costs.time_on(cores), chains = mine.cached_chains.chains();
  comparison found{.pace = {pace_on(costs, cores, chains), pace_on(costs, first_device, chains)},
                   .is_measured = on_cores != 0 && costs.time_on(first_device) != 0};
  if (on_cores == 0) return found;
  found.is_by_pace =
      found.is_measured && mine.meter.is_stream() && !costs.kind.loop && on_cores < tuning::short_task_ns;
  if (found.is_by_pace) {
    found.gain = found.pace[cores] - found.pace[first_device];
    return found;
  }
  const device_estimate there(devices_, costs, 0);
  // Whoever asked for a cache expects the device to win, so it has the benefit of the doubt until it has been timed.
  const float running =
      costs.has_trial_due(first_device) ? costs.time_on(first_device) : costs.presumed_time_on(first_device);
  // A device that is busy gets the task ahead of time.
  found.gain = on_cores - running - (there.is_idle() ? there.round_trip() : tuning::device_link_ns);
  if (!costs.kind.loop)
    found.gain = std::max(found.gain, gain_on_device(costs, 0, {pool_.for_cores.rough_size(), 0}).value_or(found.gain));
  return found;
}

// Tells the group what the task takes and loses, which may move it.
void placer::decide_with_group(memo& mine, const comparison& sides, buffer_group& group, cached_bytes to_move) {
  const unsigned home = side_with(group.side()), away = other_than(home);
  const float loss = (home == cores ? sides.gain : -sides.gain) - (tuning::margin - 1) * sides.pace[home];
  // A task that gains more than its own copies take, there and back, goes alone. The group then loses only those.
  const float visit = 2 * time_to_copy(to_move, away);
  const bool is_on_trial = group.is_on_trial(), goes_alone = !is_on_trial && loss > visit;
  // Once the data is at home, a decision stands for several tasks. They are counted in advance, so it is for no more
  // than have come in a row.
  const bool stands = sides.is_measured && !goes_alone && time_to_copy(to_move, home) == 0 && mine.group == &group;
  const auto most = static_cast<float>(std::min(mine.in_a_row, tuning::tasks_in_window));
  const float wanted = !stands ? 1 : sides.is_by_pace ? most : std::min(most, tuning::decision_ns / sides.pace[home]);
  const float tasks = std::max(std::floor(wanted), 1.F);

  group.add_loss(tasks * std::min(loss, visit));
  const unsigned side = goes_alone ? away : side_with(group.side());
  if (group.add_work(copy_on(side), tasks * sides.pace[side], sides.pace[other_than(side)])) {
    mine.side = other_than(side);
    mine.costs->submitting_to(mine.side).forget();
    return;
  }
  mine.side = side;
  if (side == home) mine.followers = static_cast<unsigned>(tasks) - 1;
  if (is_on_trial) return;
  mine.why = !sides.is_measured ? reason::unmeasured : side == home && loss > 0 ? reason::cached_data : reason::sooner;
}

void placer::place_with_cached_memory(task_record& task, std::span<const viewed_range> views, buffer_group& group,
                                      cached_bytes to_move) {
  task_costs& costs = *task.costs();
  memo& mine = memo_of(costs);
  mine.cached_chains.add_task(views);
  const comparison sides = compare_sides(costs, mine);
  if (group.is_new()) {
    const bool loses =
        sides.is_measured && sides.gain < time_to_copy(to_move, first_device) - time_to_copy(to_move, cores);
    group.start_on(loses ? copy_side::host : copy_side::device, !sides.is_measured);
  }

  mine.uses_left = mine.followers = 0;
  mine.why = reason::trial;
  const unsigned away = other_than(side_with(group.side()));
  if (time_to_copy(to_move, away) == 0 && costs.take_trial(away)) {
    mine.side = away;
  } else if (group.is_on_trial() && away == first_device && costs.time_on(cores) == 0) {
    // Nothing says how many such tasks the trial has time for, so the second ends it.
    mine.side = costs.take_trial(cores) ? cores : first_device;
    if (mine.side == first_device) group.move_from(copy_side::host);
  } else {
    decide_with_group(mine, sides, group, to_move);
  }
  if (time_to_copy(to_move, mine.side) != 0) mine.meter.spoil_window();
  follow(task, mine);
}

}  // namespace tandem::detail
