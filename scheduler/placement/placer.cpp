#include "scheduler/placement/placer.hpp"

#include "scheduler/placement/device_estimate.hpp"
#include "scheduler/pool/tuning.hpp"
#include "scheduler/task/extras.hpp"

#include <algorithm>
#include <vector>

namespace tandem::detail {

namespace {

bool is_short_loop(const task_costs& costs) {
  const float on_cores = costs.time_on(task_costs::cores);
  return costs.kind.loop && costs.crosses_bus && on_cores != 0 && on_cores < tuning::short_loop_ns;
}

bool has_conflicting_views(task_record& task) {
  const task_accesses wants(task);
  std::vector<viewed_range> views(wants.views.all().begin(), wants.views.all().end());  // one for each pitched row
  std::ranges::sort(views, {}, &viewed_range::begin);
  std::uintptr_t viewed_until = 0, written_until = 0;
  for (const viewed_range& each : views) {
    if (each.begin < (each.writes() ? viewed_until : written_until)) return true;
    viewed_until = std::max(viewed_until, each.end);
    if (each.writes()) written_until = std::max(written_until, each.end);
  }
  return false;
}

}  // namespace

placer::placer(const pool& threads, const device_set& devices, std::uint64_t model_serial)
    : pool_(threads), devices_(devices), serial_(model_serial), threads_(static_cast<float>(threads.limit())) {}

void placer::note_predictions(task_record& task, unsigned device_side) {
  task.extras->traced.predicted_cpu = task.costs()->time_on(cores);
  task.extras->traced.predicted_gpu = task.costs()->time_on(device_side);
}

placement placer::decide(task_record& task, memo& mine, unsigned side, reason why, unsigned followers) {
  mine.meter.note_side(side != either_side && followers != 0 ? std::optional(side) : std::nullopt);
  mine.side = side;
  mine.why = why;
  mine.followers = followers;
  mine.covers_new_tasks = false;
  return assign(task, side, why);
}

bool placer::run_as_trial(task_record& task, unsigned side) const {
  task_costs& costs = *task.costs();
  if (!costs.take_trial(side)) return false;
  if (side != cores && !device_estimate(devices_, costs, task_costs::device_of(side)).is_usable()) return false;
  costs.submitting_to(side).forget();
  assign(task, side, reason::trial);
  return true;
}

// A recording needs its arguments as they are, and a device's copy of cached memory would have to come back each time.
bool placer::should_split(task_record& task) const {
  const grid_kind* const grid = task.kind->gpu->grid;
  if (grid == nullptr || grid->shorten == nullptr || task.storage == payload_place::borrowed || task.uses_device_copies)
    return false;
  task_costs& costs = *task.costs();
  return costs.split.is_worthwhile(costs.time_on(cores), costs.time_on(first_device)) &&
         grid->length(task.payload()) > 1 && device_estimate(devices_, costs, 0).is_usable() &&
         !has_conflicting_views(task);
}

// How much sooner the device would finish a task than the cores, if at all.
std::optional<float> placer::gain_on_device(const task_costs& costs, unsigned device, queue_state queue) const {
  const device_estimate there(devices_, costs, device);
  const unsigned side = task_costs::side_of(device);
  // Until a device has been timed, it gets a task only when it has none.
  if (!there.is_usable() || (costs.time_on(side) == 0 && !there.is_idle())) return std::nullopt;

  // Whatever the cores are running has taken this long at least, and may take as long again.
  const float running = costs.time_on(cores) != 0 ? costs.time_on(cores) : queue.unserved_ns;
  const float queueing = queue.unserved_ns + static_cast<float>(queue.length) * running / threads_;
  // Tasks that a device could not start yet are better left where both sides can get them.
  const float on_cores = running + (there.has_room() ? queueing : 0);

  // The loops that follow would have to fetch the data into the cores' caches again.
  const float refetching = costs.kind.loop && costs.crosses_bus
                               ? std::min(costs.viewed_bytes / tuning::bus_bytes_per_ns, tuning::longest_refetching_ns)
                               : 0;
  const float gain = on_cores - there.time_to_finish() - refetching;
  return gain > 0 ? std::optional(gain) : std::nullopt;
}

reason placer::reason_for(const task_costs& costs, unsigned side) const {
  const bool on_device = is_device(side);
  const unsigned device = on_device ? task_costs::device_of(side) : 0;
  const float core_time = costs.time_on(cores);
  const float device_time = costs.time_on(task_costs::side_of(device));
  const float round_trip = device_estimate(devices_, costs, device).round_trip();
  if (!on_device && core_time != 0 && core_time < round_trip) return reason::too_small;
  if (core_time == 0 || device_time == 0) return reason::unmeasured;
  return (device_time + round_trip < core_time) == on_device ? reason::sooner : reason::other_busy;
}

// Whether the cores run such tasks as fast as they can be submitted, and each sooner than a device could.
bool placer::is_tiny(const task_costs& costs) const {
  return costs.time_on(cores) < tuning::host_task_ns * threads_ && reason_for(costs, cores) == reason::too_small;
}

// For how long a task takes up the whole side.
float placer::occupancy_on(const task_costs& costs, unsigned side) const {
  if (is_device(side)) return device_estimate(devices_, costs, task_costs::device_of(side)).occupancy();
  return costs.time_on(cores) / (costs.kind.loop ? 1 : threads_);
}

// The time for each task of a stream. The last of a burst is waited for, which all of them pay for.
float placer::pace_on(const memo& mine, unsigned side, float chains) const {
  task_costs& costs = *mine.costs;
  const float running = costs.time_on(side) + (side == cores ? tuning::core_link_ns : 0);
  const float last =
      running + (side == cores ? 0 : device_estimate(devices_, costs, task_costs::device_of(side)).round_trip());
  const float each = std::max<float>({costs.submitting_to(side), occupancy_on(costs, side), running / chains});
  return each + std::max(last - each, 0.F) / std::max(mine.meter.expected_burst(), 1.F);
}

// The side with the better pace, unless the other could help it. If one side runs tasks as fast as they can be
// submitted, a second only slows the submitter: by waking threads, and by sharing its cache lines with more of them.
unsigned placer::side_for_stream(const memo& mine) const {
  task_costs& costs = *mine.costs;
  if (!mine.meter.is_stream(is_tiny(costs)) || mine.mixed_for != 0 || costs.kind.loop || costs.time_on(cores) == 0 ||
      costs.time_on(first_device) == 0 || !device_estimate(devices_, costs, 0).is_usable())
    return either_side;
  const auto pace = [&](unsigned side) {
    return pace_on(mine, side, mine.chains) * (side == mine.side ? 1 : tuning::margin);
  };
  const unsigned best = pace(first_device) < pace(cores) ? first_device : cores;
  const float occupancy = occupancy_on(costs, best);
  const bool is_short = costs.time_on(cores) < tuning::short_task_ns;
  const float sharing = is_short ? tuning::least_shared_short_ns : tuning::host_task_ns;
  const bool keeps_up = occupancy < std::max<float>(sharing, costs.submitting_to(best));
  const bool is_far_ahead =
      is_short && occupancy * tuning::most_shared_slowness < occupancy_on(costs, other_than(best));
  return keeps_up || is_far_ahead ? best : either_side;
}

// A trial takes many tasks too, since a side runs a stream faster than it does one cold task.
placement placer::send_stream(task_record& task, memo& mine, unsigned side) const {
  task_costs& costs = *mine.costs;
  float followers = tuning::most_following;
  if (costs.submitting_to(side).is_known()) followers = tuning::most_following_known_pace;
  reason why = side == cores && reason_for(costs, cores) == reason::too_small ? reason::too_small : reason::sooner;
  if (costs.take_trial(other_than(side))) {
    side = other_than(side);
    why = reason::trial;
    costs.submitting_to(side).forget();
    followers = std::min<float>(tuning::tasks_in_window, tuning::waking_ns / costs.time_on(side));
  }
  decide(task, mine, side, why, static_cast<unsigned>(followers));
  if (why == reason::trial) mine.why = reason::unmeasured;  // or else each would have a batch to itself
  mine.group = nullptr;
  mine.covers_new_tasks = true;
  return task.where;
}

placement placer::send_lone(task_record& task, memo& mine, unsigned side) {
  const task_costs& costs = *mine.costs;
  const reason why = reason_for(costs, side);
  // While the device has work, the next task may follow that.
  const bool stays_on_cores = side == cores && device_estimate(devices_, costs, 0).is_idle();
  const bool is_routine =
      stays_on_cores && costs.kind.loop && mine.meter.expected_burst() == 1 && !costs.has_trial_due();
  const float lasts = why == reason::unmeasured ? 0 : is_routine ? tuning::lasting_decision_ns : tuning::decision_ns;
  const float followers = lasts != 0 ? std::min<float>(lasts / occupancy_on(costs, side), tuning::tasks_in_window) : 0;
  if (side == either_side && lately_queued_.load(relaxed) != &costs) lately_queued_.store(&costs, release);
  mine.group = nullptr;
  const placement chosen = decide(task, mine, side, why, static_cast<unsigned>(followers));
  mine.covers_new_tasks = is_routine || (stays_on_cores && is_tiny(costs));
  return chosen;
}

// Either side may be full of other work.
bool placer::is_taking_tasks(memo& mine, unsigned side) const {
  if (side != cores) return device_estimate(devices_, *mine.costs, 0).has_room();
  return note_new_value(mine.takings, pool_.for_cores.takings()) || !pool_.saturated();
}

unsigned placer::soonest_side(const task_record& task, const task_costs& costs) const {
  const priority level = urgency_of(task);
  const float on_cores = costs.time_on(cores);
  // A loop takes all the cores at once, and the thread that waits for it, if only they are offered it.
  const bool suits_own_queue =
      on_cores != 0 && (on_cores < tuning::short_task_ns || (costs.kind.loop && pool_.for_cores.rough_size() == 0));
  // Short tasks share the queue of those that only a core can run, which are taken to be short too.
  const float ahead =
      static_cast<float>(pool_.for_cores.rough_size()) * std::min(on_cores, tuning::short_task_ns) / threads_;
  const queue_state queue = level == priority::normal ? queue_state{pool_.for_anywhere.rough_size(), ahead}
                                                      : queue_state{pool_.ranked_waiting(level), 0};

  std::optional<float> most;
  unsigned best = suits_own_queue && queue.length == 0 && !pool_.saturated() ? cores : either_side;
  for (unsigned device = 0; device < devices_.count(); ++device) {
    if (const std::optional<float> gain = gain_on_device(costs, device, queue); gain > most) {
      most = gain;
      best = task_costs::side_of(device);
    }
  }
  return best;
}

[[gnu::noinline]] placement placer::weigh_ready(task_record& task, memo& mine) {
  task_costs& costs = *task.costs();
  if (!costs.crosses_bus && !task.uses_device_copies) costs.crosses_bus = true;
  if (mine.mixed_for == 1) mine.chains = memo{}.chains;
  if (mine.mixed_for != 0) --mine.mixed_for;
  if (const unsigned side = side_for_stream(mine); side != either_side && is_taking_tasks(mine, side))
    return send_stream(task, mine, side);

  if (costs.has_trial_due()) {
    for (unsigned device = 0; device < devices_.count(); ++device) {
      if (run_as_trial(task, task_costs::side_of(device))) return placement::gpu;
    }
    // Cores that are all busy may stay so. Until they have been timed, they get what the devices leave, which is no
    // loop.
    const bool needs_trial = costs.time_on(cores) != 0 || costs.kind.loop;
    if (needs_trial && !pool_.saturated() && run_as_trial(task, cores)) {
      if (is_short_loop(costs)) joining_trial_ = tuning::loops_joining_trial;
      return placement::cpu;
    }
  }
  // A loop that alternates with ones on a device finds the cores asleep and their caches cold, so all are tried
  // together.
  if (const unsigned left = joining_trial_; left != 0 && is_short_loop(costs)) {
    joining_trial_ = left - 1;
    return assign(task, cores, reason::trial);
  }
  if (should_split(task)) return assign(task, cores, reason::split);

  return send_lone(task, mine, soonest_side(task, costs));
}

bool placer::device_might_take(unsigned device, queue_state queue) const {
  const task_costs* const typical = lately_queued_.load(acquire);
  return typical != nullptr && (gain_on_device(*typical, device, queue) || queue.unserved_ns > tuning::neglect_ns);
}

bool placer::give_to_device(task_record& task, unsigned device, queue_state queue) {
  const unsigned side = task_costs::side_of(device);
  if (gain_on_device(*task.costs(), device, queue)) {
    assign(task, side, reason_for(*task.costs(), side));
    return true;
  }
  lately_queued_.store(task.costs(), release);
  return false;
}

std::size_t placer::worth_taking_at_once() const {
  const task_costs* const typical = lately_queued_.load(acquire);
  const float each = typical != nullptr ? typical->time_on(cores) : 0;
  const float fitting = each != 0 ? nanoseconds_in(tuning::chunk_time) / each : 1;
  return static_cast<std::size_t>(std::clamp(fitting, 1.F, static_cast<float>(tuning::most_taken_at_once)));
}

}  // namespace tandem::detail
