// The part of the placer for users of cached memory, which are placed when they are submitted, since their copies must
// be submitted first. They follow their buffer_group, whose side is their *home*, and the other is *away*.
#include "scheduler/placement/device_estimate.hpp"
#include "scheduler/placement/placer.hpp"

#include <cmath>

namespace tandem::detail {
namespace {

copy_side copy_on(unsigned side) { return side == task_costs::cores ? copy_side::host : copy_side::device; }

float time_to_copy(cached_bytes lacking, unsigned side) {
  return time_to_move(side == task_costs::cores ? lacking.for_cores : lacking.for_device);
}

bool is_measured(const task_costs& costs) {
  return costs.time_on(task_costs::cores) != 0 && costs.time_on(task_costs::side_of(0)) != 0;
}

}  // namespace

bool placer::goes_by_pace(const memo& mine) const {
  const task_costs& costs = *mine.costs;
  return is_measured(costs) && !costs.kind.loop && costs.time_on(cores) < tuning::short_task_ns &&
         mine.meter.is_stream(is_tiny(costs));
}

// Of the device over the cores, if each had the task's data. Negative for a loss.
float placer::gain_with_data(const task_costs& costs) const {
  if (costs.time_on(cores) == 0) return 0;
  const device_estimate there(devices_, costs, 0);
  // Whoever asked for a cache expects the device to win, so it has the benefit of the doubt until it has been timed.
  const float running =
      costs.has_trial_due(first_device) ? costs.time_on(first_device) : costs.presumed_time_on(first_device);
  // A device that is busy gets the task ahead of time.
  const float gain = costs.time_on(cores) - running - (there.is_idle() ? there.round_trip() : tuning::device_link_ns);
  if (costs.kind.loop) return gain;
  return std::max(gain, gain_on_device(costs, 0, {pool_.for_cores.rough_size(), 0}).value_or(gain));
}

void placer::place_with_cached_memory(task_record& task, std::span<const viewed_range> views, buffer_group& group,
                                      cached_bytes to_move) {
  task_costs& costs = *task.costs();
  memo& mine = memo_of(costs);
  mine.cached_chains.add_task(views);
  const float chains = mine.cached_chains.take_chains();
  const std::array paces{pace_on(mine, cores, chains), pace_on(mine, first_device, chains)};
  const bool by_pace = goes_by_pace(mine);
  const float gain = by_pace ? paces[cores] - paces[first_device] : gain_with_data(costs);
  group.note_views(views.size(), static_cast<float>(bytes_in(views)));
  if (group.is_new()) {
    const bool loses = is_measured(costs) ? gain < time_to_copy(to_move, first_device) - time_to_copy(to_move, cores)
                                          : !costs.has_many_threads() && to_move.for_cores == 0;
    group.start_on(loses ? copy_side::host : copy_side::device, !loses && !is_measured(costs));
  }
  const auto send = [&](unsigned side, reason why, unsigned followers = 0) {
    if (time_to_copy(to_move, side) != 0) mine.meter.spoil_window();
    decide(task, mine, side, why, followers);
  };

  const unsigned home = side_with(group.side()), away = other_than(home);
  const bool is_on_trial = group.is_on_trial();
  if (time_to_copy(to_move, away) == 0 && costs.take_trial(away)) return send(away, reason::trial);
  if (is_on_trial && home == cores && costs.time_on(cores) == 0) {
    // Nothing says how many such tasks the trial has time for, so the second ends it.
    if (!costs.take_trial(cores)) group.move_from(copy_side::host);
    return send(side_with(group.side()), reason::trial);
  }

  const float loss = (home == cores ? gain : -gain) - (tuning::margin - 1) * paces[home];
  // A task that gains more than its own copies take, there and back, goes alone. The group then loses only those.
  const float visit = 2 * time_to_copy(to_move, away);
  const bool goes_alone = !is_on_trial && loss > visit;
  // Once the data is at home, a decision stands for several tasks. They are counted in advance, so it is for no more
  // than have come in a row.
  const bool stands = is_measured(costs) && !goes_alone && time_to_copy(to_move, home) == 0 && mine.group == &group;
  const auto most = static_cast<float>(stands ? std::min(mine.in_a_row, tuning::most_following) : 1);
  const float wanted = by_pace ? most : std::min(most, tuning::lasting_decision_ns / paces[home]);
  const float tasks = std::max(std::floor(wanted), 1.F);

  group.add_loss(tasks * std::min(loss, visit));
  const unsigned side = goes_alone ? away : side_with(group.side());
  if (group.add_work(copy_on(side), tasks * paces[side], paces[other_than(side)])) {
    costs.submitting_to(other_than(side)).forget();
    return send(other_than(side), reason::trial);
  }
  const reason why = is_on_trial                ? reason::trial
                     : !is_measured(costs)      ? reason::unmeasured
                     : side == home && loss > 0 ? reason::cached_data
                                                : reason::sooner;
  send(side, why, side == home ? static_cast<unsigned>(tasks) - 1 : 0);
}

}  // namespace tandem::detail
