#include "scheduler/costs/task_costs.hpp"

#include "scheduler/costs/tuning.hpp"

#include <mutex>

namespace tandem::detail {
namespace {

// A loop shows its speed on the cores only when their threads have woken and their caches hold its data.
float part_of_trial(const task_kind& kind, unsigned side, float took) {
  constexpr float least = tuning::waking_ns / tuning::longest_trial,
                  most = tuning::waking_ns / tuning::samples_to_trust;
  return kind.loop && side == task_costs::cores ? std::clamp(took, least, most) : most;
}

}  // namespace

task_costs::task_costs(const task_kind& of, size_class of_size, std::size_t bytes, unsigned devices,
                       unsigned its_number)
    : kind(of), size(of_size), number(its_number), viewed_bytes(static_cast<float>(bytes)), sides_(devices + 1) {
  // One thread of a GPU is so slow that its first trial has to be earned like any other.
  const unsigned tried_at_once = has_many_threads() ? sides() : 1;
  trials_due_.store((1U << tried_at_once) - 1, relaxed);
}

float task_costs::presumed_time_on(unsigned side) const {
  const float known = time_on(side);
  return known != 0 ? known : time_on(cores) * (has_many_threads() ? 1 : tuning::gpu_thread_slowness);
}

void task_costs::add_core_sample(clock::duration took, clock::time_point now) {
  const float time = nanoseconds_in(took);
  add_sample(cores, alone, time, is_always_timed() ? time : time * tuning::sampling_period, now);
}

void task_costs::add_sample(unsigned side, conditions of, float took, float work, clock::time_point now) {
  const std::unique_lock guard(lock_, std::try_to_lock);
  if (!guard) return;
  side_costs& timed = sides_[side];
  estimate& updated = timed.under[of];
  const float before = updated;
  updated.add(took);

  // If the quickest time has grown a lot, the times under other conditions are probably stale too.
  if (before == timed.quickest && before != 0 && updated > tuning::drift * before) {
    for (const conditions each : all_conditions) {
      if (&timed.under[each] != &updated) timed.under[each].forget();
    }
  }
  timed.quickest = least_of(timed.under);
  timed.timed_at = now;
  timed.others_work = 0;

  // A type's first runs are cold, as is a loop's after any pause, so a short one is repeated. So is one that is
  // unusually fast, since outliers are slow.
  timed.trial_left_ns = took < tuning::long_task_ns ? timed.trial_left_ns - part_of_trial(kind, side, took) : 0;
  const bool wants_another = timed.trial_left_ns > 0 || took < timed.quickest / 2;
  if (wants_another) trials_due_.fetch_or(1U << side, relaxed);
  if (!wants_another && has_trial_due(side)) trials_due_.fetch_and(~(1U << side), relaxed);
  for (unsigned other = 0; other < sides() && kind.gpu != nullptr; ++other) {
    if (other != side) earn_trial(other, work, now);
  }
}

void task_costs::add_split_run(clock::duration until_cores_ended, clock::duration until_both_ended,
                               clock::time_point now) {
  const float took = std::max(nanoseconds_in(until_both_ended), 1.F);
  split.add_run(std::max(nanoseconds_in(until_cores_ended), 1.F), took);
  const std::lock_guard guard(lock_);
  for (unsigned side = 0; side < sides(); ++side) earn_trial(side, took, now);
}

// The further a device has been seen to be behind, the less likely a trial is to change anything. Tasks that are no
// loops overlap, so for them only the submitter's pace says that. The cores' times vary too much to go by.
float task_costs::lag_of(unsigned side) const {
  if (side == cores) return 1;
  const auto is_trusted = [](const estimate& time) { return time.samples() >= tuning::samples_to_trust; };
  float ratio = 1;
  if (kind.loop && time_on(cores) != 0 && std::ranges::any_of(times_on(side), is_trusted))
    ratio = time_on(side) / time_on(cores);
  if (!kind.loop && submitting_[0].is_known()) ratio = submitting_[1] / submitting_[0];
  return std::clamp(ratio * std::max(ratio, 1.F), 1.F, tuning::most_lag);
}

void task_costs::earn_trial(unsigned side, float work, clock::time_point now) {
  side_costs& loser = sides_[side];
  loser.others_work += work;
  const float earned = std::min(loser.others_work, nanoseconds_in(now - loser.timed_at));
  const float cost = presumed_time_on(side) + tuning::waking_ns;
  if (has_trial_due(side) || earned <= lag_of(side) * loser.patience * cost) return;
  loser.timed_at = now;
  loser.others_work = 0;
  loser.patience = std::min(loser.patience * tuning::patience_growth, tuning::most_trial_patience);
  loser.trial_left_ns = kind.loop ? tuning::waking_ns : 0;
  trials_due_.fetch_or(1U << side, relaxed);
}

bool task_costs::take_trial(unsigned side) {
  const unsigned bit = 1U << side;
  return has_trial_due(side) && (trials_due_.fetch_and(~bit, relaxed) & bit) != 0;
}

void task_costs::guess(unsigned side, conditions of, float time) {
  if (time == 0) return;
  const std::lock_guard guard(lock_);
  sides_[side].under[of].guess(time);
  sides_[side].quickest = least_of(sides_[side].under);
  sides_[side].patience = std::max(sides_[side].patience, tuning::first_trial_patience * tuning::patience_growth);
  sides_[side].trial_left_ns = 0;
  trials_due_.fetch_and(~(1U << side), relaxed);
}

// A guess is not passed on, or the ratio of the sides' times for one size would reach sizes that are nothing like it.
void task_costs::guess_from(const task_costs& alike) {
  for (unsigned side = 0; side < sides(); ++side) {
    for (const conditions each : all_conditions) {
      if (const estimate& time = alike.times_on(side)[each]; time.samples() != 0) guess(side, each, time);
    }
  }
}

}  // namespace tandem::detail
