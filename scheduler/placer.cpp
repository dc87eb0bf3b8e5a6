#include "scheduler/placer.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/notes.hpp"

namespace tandem::detail {
namespace {

constexpr unsigned cores = task_costs::cores;

float time_to_move(std::size_t bytes) {
  return bytes == 0 ? 0 : tuning::copy_start_ns + static_cast<float>(bytes) / tuning::bus_bytes_per_ns;
}

}  // namespace

void placer::note_predictions(task_record& task, unsigned side) const {
  task.notes->traced.predicted_cpu = task.costs()->time_on(cores);
  task.notes->traced.predicted_gpu = task.costs()->time_on(std::max(side, task_costs::side_of(0)));
}

// Reading the queue's length costs a cache miss, so each thread looks only now and then.
bool placer::cores_fall_behind() {
  static thread_local constinit unsigned looks = 0;
  static thread_local constinit bool behind = false;
  if (++looks % tuning::sends_between_polls == 0) {
    const pool& threads = owner_.threads;
    behind =
        threads.for_cores.rough_size() + threads.for_anywhere.rough_size() > tuning::long_queue && threads.saturated();
  }
  return behind;
}

std::optional<placement> placer::run_as_trial(task_record& task, unsigned first_side, unsigned last_side) const {
  task_costs& costs = *task.costs();
  for (unsigned side = first_side; side <= last_side && costs.has_trial_due(); ++side) {
    if (!costs.take_trial(side) || (side != cores && owner_.devices.agent_for(costs.kind, side - 1).broken())) continue;
    return assign(task, side, reason::trial);
  }
  return std::nullopt;
}

// How much sooner the device would finish a task than the cores, if at all.
std::optional<float> placer::gain_on_device(const task_costs& costs, unsigned device, queue_state queue) const {
  const gpu_agent& agent = owner_.devices.agent_for(costs.kind, device);
  const unsigned side = task_costs::side_of(device);
  // Until a device has been timed, it gets a task only when it has none.
  if (agent.broken() || (costs.time_on(side) == 0 && !agent.is_idle())) return std::nullopt;

  // Whatever the cores are running has taken this long at least, and may take as long again.
  const float running = costs.time_on(cores) != 0 ? costs.time_on(cores) : queue.unserved_ns;
  const float queueing = queue.unserved_ns + static_cast<float>(queue.length) * running / threads_;
  // Tasks that a device could not start yet are better left where both sides can get them.
  const float on_cores = running + (agent.has_free_workers() ? queueing : 0);
  const float gain = on_cores - agent.time_to_finish(costs);
  return gain > 0 ? std::optional(gain) : std::nullopt;
}

placement placer::assign_device(task_record& task, unsigned device) const {
  const unsigned side = task_costs::side_of(device);
  const float on_cores = task.costs()->time_on(cores);
  const float on_device = task.costs()->time_on(side);
  return assign(task, side,
                on_cores == 0 || on_device == 0 ? reason::unmeasured
                : on_device < on_cores          ? reason::sooner
                                                : reason::other_busy);
}

[[gnu::noinline]] placement placer::weigh_ready(task_record& task) {
  task_costs& costs = *task.costs();
  if (!costs.crosses_bus) costs.crosses_bus = true;
  const unsigned devices = owner_.devices.count();
  if (costs.has_trial_due()) {
    // Cores that are all busy may stay so. Until they have been timed, they get what the devices leave anyway.
    const bool skip_cores = owner_.threads.saturated() || costs.time_on(cores) == 0;
    if (const std::optional<placement> tried = run_as_trial(task, skip_cores ? cores + 1 : cores, devices))
      return *tried;
  }

  const priority level = urgency_of(task);
  const pool& threads = owner_.threads;
  const queue_state queue{level == priority::normal ? threads.for_anywhere.rough_size() : threads.ranked_waiting(level),
                          0};
  std::optional<float> most;
  unsigned best = 0;
  for (unsigned device = 0; device < devices; ++device) {
    if (const std::optional<float> gain = gain_on_device(costs, device, queue); gain > most) {
      most = gain;
      best = device;
    }
  }
  if (most) return assign_device(task, best);

  const float on_cores = costs.time_on(cores);
  const float on_device = costs.time_on(task_costs::side_of(0));
  const float round_trip = owner_.devices.agent_for(costs.kind, 0).round_trip();
  task.why = on_cores == 0 || on_device == 0     ? reason::unmeasured
             : on_cores < on_device + round_trip ? reason::sooner
                                                 : reason::other_busy;
  if (task.notes != nullptr) note_predictions(task, cores);
  if (lately_queued_ != &costs) lately_queued_ = &costs;
  return placement::anywhere;
}

// Moving pays once staying has cost as much. A chain then loses at most one move's cost to one that knew its length.
bool placer::has_regretted(task_costs& costs, float loss, float cost_of_moving) const {
  const float regret = costs.regret + loss;
  costs.regret = regret < cost_of_moving ? regret : 0;
  return regret >= cost_of_moving;
}

void placer::place_waiting(task_record& task, const neighbourhood& earlier) {
  task_costs& costs = *task.costs();
  const unsigned device = earlier.device.value_or(0);
  const unsigned side = task_costs::side_of(device);
  if (costs.time_on(cores) == 0 || costs.time_on(side) == 0) return;
  const float loss_on_device = costs.time_on(side) + tuning::device_link_ns - costs.time_on(cores);
  if (!earlier.device && (!earlier.can_move || loss_on_device >= 0)) return;

  const gpu_agent& agent = owner_.devices.agent_for(costs.kind, device);
  const float crossing = agent.round_trip();
  const bool on_device = !earlier.device    ? has_regretted(costs, -loss_on_device, crossing)
                         : earlier.can_move ? loss_on_device <= 0 || !has_regretted(costs, loss_on_device, crossing)
                                            : loss_on_device < crossing;
  if (on_device && !agent.broken() && !run_as_trial(task, cores, cores)) assign(task, side, reason::neighbours);
}

void placer::place_with_cached_memory(task_record& task, cached_bytes to_move) {
  task_costs& costs = *task.costs();
  constexpr unsigned device = task_costs::side_of(0);
  const float on_cores = costs.time_on(cores);
  const float on_device = costs.time_on(device);
  const float move_to_cores = time_to_move(to_move.for_cores);
  const float move_to_device = time_to_move(to_move.for_device);

  // A trial moves the data too, so the cores get theirs when that is cheap. Whoever asked for a cache expects the
  // device to win, so it has the benefit of the doubt.
  const bool trial_is_cheap =
      move_to_cores <= (task.kind->loop ? nanoseconds_in(tuning::piece_time) : on_device * tuning::trial_patience);
  if (trial_is_cheap && run_as_trial(task, cores, device)) return;
  if (on_cores == 0 || on_device == 0) return void(assign(task, device, reason::unmeasured));

  bool device_is_faster = on_device < on_cores;
  if (!task.kind->loop) {
    const queue_state queue{owner_.threads.for_cores.rough_size(), 0};
    device_is_faster = device_is_faster || gain_on_device(costs, 0, queue);
  }
  const float iterations = task.kind->loop ? static_cast<float>(costs.iterations) : 1;
  const float extra_move = device_is_faster ? move_to_device - move_to_cores : move_to_cores - move_to_device;
  const bool goes_to_faster =
      extra_move <= 0 || has_regretted(costs, std::abs(on_cores - on_device) * iterations, extra_move);
  assign(task, device_is_faster == goes_to_faster ? device : cores,
         goes_to_faster ? reason::sooner : reason::cached_data);
}

placement placer::place_loop(task_record& loop, std::size_t iterations) {
  task_costs& costs = *loop.costs();
  constexpr unsigned device = task_costs::side_of(0);
  const float on_cores = costs.time_on(cores);
  const float on_device = costs.time_on(device);
  if (owner_.devices.agent_for(costs.kind, 0).broken()) return assign(loop, cores, reason::no_device);
  if (on_cores != 0 && on_cores * static_cast<float>(iterations) < tuning::least_shared_loop_ns) {
    return assign(loop, cores, reason::too_small);
  }
  const bool measured = on_cores != 0 && on_device != 0;
  const bool tries_cores = costs.take_trial(cores);
  const bool tries_device = costs.take_trial(device);
  if (measured && !tries_cores && !tries_device) {
    const float share_of_device = on_cores / (on_cores + on_device);
    if (share_of_device < tuning::least_share_of_loop) return assign(loop, cores, reason::sooner);
    if (share_of_device > 1 - tuning::least_share_of_loop) return assign(loop, device, reason::sooner);
  }
  loop.why = !measured ? reason::unmeasured : tries_cores || tries_device ? reason::trial : reason::split;
  if (loop.notes != nullptr) note_predictions(loop, cores);
  return placement::anywhere;
}

bool placer::device_might_take(unsigned device, queue_state queue) const {
  const task_costs* const typical = lately_queued_;
  return typical != nullptr && (gain_on_device(*typical, device, queue) || queue.unserved_ns > tuning::neglect_ns);
}

bool placer::give_to_device(task_record& task, unsigned device, queue_state queue) {
  if (gain_on_device(*task.costs(), device, queue)) return assign_device(task, device), true;
  lately_queued_ = task.costs();
  return false;
}

std::size_t placer::worth_taking_at_once() const {
  const task_costs* const typical = lately_queued_;
  const float each = typical != nullptr ? typical->time_on(cores) : 0;
  const float fitting = each != 0 ? nanoseconds_in(tuning::chunk_time) / each : 1;
  return static_cast<std::size_t>(std::clamp(fitting, 1.F, static_cast<float>(tuning::most_taken_at_once)));
}

}  // namespace tandem::detail
