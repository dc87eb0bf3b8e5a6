// What has been learned about running one kind of loop on the cores and a device at once.
#pragma once

#include "scheduler/costs/estimate.hpp"
#include "scheduler/costs/tuning.hpp"

#include <mutex>

namespace tandem::detail {

// Any thread may call any member.
class loop_split {
 public:
  // Given the whole loop's time on each side, whether to split the next. It says yes a few times to find out, and from
  // then on only if that has proved quicker.
  bool is_worthwhile(float on_cores, float on_device) {
    if (on_cores == 0 || on_device == 0) return false;
    const float quicker = std::min(on_cores, on_device), ideal = on_cores * on_device / (on_cores + on_device);
    if (quicker - ideal < std::max(tuning::least_split_gain_ns, tuning::least_split_gain * quicker)) return false;
    if (time_.samples() == 0) device_part_ = on_cores / (on_cores + on_device);
    if (time_.samples() < estimate::window || time_ * tuning::margin < quicker) return true;
    const unsigned refusals = refusals_ = refusals_ + 1;
    if (refusals % tuning::loops_between_splits == 0) {
      const std::lock_guard guard(lock_);
      time_.forget();
    }
    return false;
  }

  // Of the iterations.
  float device_part() const { return device_part_; }

  // A device that ended first has not said when, so its part grows by a step until it is the later one.
  void add_run(float until_cores_ended, float until_both_ended) {
    const std::lock_guard guard(lock_);
    time_.add(until_both_ended);
    const float part = device_part_;
    const float device_rate = part / until_both_ended, core_rate = (1 - part) / until_cores_ended;
    const bool was_late = until_both_ended > until_cores_ended * (1 + tuning::split_step);
    const float better = was_late ? device_rate / (device_rate + core_rate) : part + tuning::split_step;
    device_part_ = std::clamp(better, tuning::split_step, 1 - tuning::split_step);
  }

 private:
  spin_lock lock_;  // held for changing time_
  estimate time_;
  relaxed_atomic<float> device_part_;
  relaxed_atomic<unsigned> refusals_;
};

}  // namespace tandem::detail
