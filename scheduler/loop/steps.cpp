// Starts a loop on the cores: on one thread if loops of its kind have been short, and otherwise on all.
// A split loop leaves its first iterations to a device.
#include "scheduler/core/core.hpp"
#include "scheduler/costs/cost_model.hpp"
#include "scheduler/loop/device_part.hpp"
#include "scheduler/loop/parallel_loop.hpp"
#include "scheduler/task/group_state.hpp"

#include <tandem/group.hpp>

namespace tandem::detail {
namespace {

bool is_too_short_to_share(const pool& threads, std::size_t steps, std::size_t grain) {
  if (grain <= tuning::guided_grain || !take_less_than(tuning::serial_time_when_busy, steps, grain)) return false;
  return take_less_than(tuning::serial_time(threads.places()), steps, grain) || threads.saturated();
}

// Runs a loop that should be short. Stops after a sample if that shows otherwise. Returns the first step not run.
std::size_t run_alone(worker& self, step_function body, std::size_t count, const loop_signals& signals,
                      std::size_t& grain, serial_runs& history) {
  const clock::time_point begun = clock::real_now();
  const std::size_t sample = count / 16 + 1;
  bool had_children = run_chunk(self, body, {0, sample}, signals, false).had_children;
  if (sample < count) {
    const std::size_t sampled = had_children ? 1 : grain_for(sample, clock::real_now() - begun);
    if (had_children || !take_less_than(tuning::serial_time_when_busy, count - sample, sampled)) {
      grain = sampled;
      return sample;
    }
    had_children = run_chunk(self, body, {sample, count}, signals, false).had_children;
  }
  const clock::duration took = clock::real_now() - begun;
  // One that takes a third longer than it may is fetching its data from other cores.
  const pool& threads = self.owner.threads;
  history.add(3 * took > 4 * tuning::serial_time(threads.places()) && !threads.saturated());
  const std::size_t measured = had_children ? 1 : grain_for(count, took, 2);
  // The first run after a parallel one has a cold cache, and must not send the next one back.
  const bool is_plausible = !had_children && took < 2 * tuning::serial_time_when_busy;
  if (measured < grain - grain / 8 || measured > grain + grain / 8) {
    grain = is_plausible ? std::max(measured, grain - grain / 8) : measured;
  }
  return count;
}

[[gnu::noinline]] std::size_t run_shared(worker& self, loop_signals& signals, step_function body, index_range steps,
                                         std::size_t even, std::size_t grain) {
  const std::size_t measured = parallel_loop(self, signals, body, steps, even, grain).run();
  // A share fits a cache better than the whole would. Without a margin, a loop near the limit would move its data back
  // and forth. Small changes are not worth a write.
  const std::size_t cautious = measured - measured / 4;
  return cautious > grain + grain / 4 || cautious < grain - grain / 4 ? cautious : grain;
}

}  // namespace

bool loop_signals::must_stop() const {
  if (task.extras != nullptr && is_cancelled(task)) throw cancelled();
  return failed.load(relaxed);
}

void run_steps(std::size_t count, std::size_t even, step_function body) {
  worker& self = *this_worker;
  alignas(cache_line) loop_signals signals{*static_cast<task_record*>(self.current)};
  assert(count != 0 && signals.task.kind != nullptr);
  if (count == 1) {
    run_chunk(self, body, {0, 1}, signals, false);
    return;
  }
  task_costs& costs = costs_of(self.owner).costs_of(signals.task, task_accesses(signals.task).views.all());
  const std::size_t known = costs.grain;
  std::size_t grain = std::min(known, tuning::largest_grain), next = 0;
  if (signals.task.why == reason::split) [[unlikely]] {
    device_part first(self, signals.task, count);
    grain = run_shared(self, signals, body, {first.size(), count}, even, grain);
    first.await();
  } else {
    if (is_too_short_to_share(self.owner.threads, count, grain) && costs.serial.take_turn())
      next = run_alone(self, body, count, signals, grain, costs.serial);
    if (next != count) grain = run_shared(self, signals, body, {next, count}, even, grain);
  }
  if (grain != known) costs.grain = grain;
}

}  // namespace tandem::detail
