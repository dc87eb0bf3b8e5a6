// What has been learned about the tasks of one type and size: how long they run on each side, and how long it takes to
// submit them there.
//
// Only real runs are timed. The side that loses is given a task again, a trial, once the others have worked for many
// times what that trial is expected to cost. So a wrong estimate mends itself, and mending stays cheap.
#pragma once

#include "scheduler/costs/estimate.hpp"
#include "scheduler/costs/loop_split.hpp"
#include "scheduler/costs/serial_runs.hpp"
#include "scheduler/costs/submit_time.hpp"
#include "scheduler/costs/tuning.hpp"
#include "scheduler/task/accesses.hpp"

#include <vector>

namespace tandem::detail {

inline std::size_t bytes_in(std::span<const viewed_range> views) {
  std::size_t bytes = 0;
  for (const viewed_range& view : views) bytes += view.end - view.begin;
  return bytes;
}

// Tasks are taken to cost alike if they agree in the bits of their viewed bytes and of their integer arguments.
struct size_class {
  unsigned view_bits, argument_bits;

  static size_class of(task_record& task, std::span<const viewed_range> views) {
    return {static_cast<unsigned>(std::bit_width(bytes_in(views) | tuning::few_bytes)), task.magnitude()};
  }
  auto operator<=>(const size_class&) const = default;
};

// The measured run times of one task type and size. Any thread may call any member.
class task_costs {
 public:
  // A side is the cores, or one more than a device's index.
  static constexpr unsigned cores = 0;
  static constexpr unsigned side_of(unsigned device) { return device + 1; }
  static constexpr unsigned device_of(unsigned side) { return side - 1; }

  // A device runs a task faster when it has little else, and in a stream's own kernel than on the resident workers.
  // The cores use only the first.
  enum conditions : std::uint8_t { alone, crowded, streamed };
  static constexpr std::array all_conditions{alone, crowded, streamed};
  using times = std::array<estimate, all_conditions.size()>;

  task_costs(const task_kind& of, size_class size, std::size_t bytes, unsigned devices, unsigned number);

  const task_kind& kind;
  const size_class size;
  const unsigned number;     // in the order of making
  const float viewed_bytes;  // of the first such task

  bool has_many_threads() const { return kind.is_native() || (kind.gpu != nullptr && kind.gpu->is_team()); }
  unsigned sides() const { return static_cast<unsigned>(sides_.size()); }
  // Of one task, or of a whole loop with the whole side at work.
  float time_on(unsigned side) const { return sides_[side].quickest; }
  // The same for a device, with an assumption in place of 0.
  float presumed_time_on(unsigned side) const;

  const times& times_on(unsigned side) const { return sides_[side].under; }

  bool is_sure_of_cores() const {
    const estimate& time = sides_[cores].under[alone];
    return time.samples() >= tuning::samples_to_trust || (time.samples() == 0 && time != 0);
  }

  // Timing costs 50 ns, so only every so many of a thread's `runs` of a short task are timed.
  bool wants_core_sample(std::uint64_t runs) const { return runs % tuning::sampling_period == 0 || is_always_timed(); }
  void add_core_sample(clock::duration took, clock::time_point now);
  // `work` is what all the runs that the sample stands for took together.
  void add_sample(unsigned side, conditions, float took, float work, clock::time_point now);
  void add_split_run(clock::duration until_cores_ended, clock::duration until_both_ended, clock::time_point now);

  bool has_trial_due() const { return trials_due_.load(relaxed) != 0; }
  bool has_trial_due(unsigned side) const { return (trials_due_.load(relaxed) >> side & 1U) != 0; }
  // Returns true to one caller, who must then run a task on that side.
  bool take_trial(unsigned side);

  // Starts from saved figures, or from those measured for another size.
  void guess(unsigned side, conditions, float time);
  void guess_from(const task_costs& alike);

  // All devices share one.
  submit_time& submitting_to(unsigned side) { return submitting_[side != cores ? 1 : 0]; }

  relaxed_atomic<bool> crosses_bus;         // its views are of plain shared memory
  relaxed_atomic<float> regret;             // what staying with their neighbours has cost since a task last moved
  relaxed_atomic<std::size_t> grain;        // of a loop
  relaxed_atomic<unsigned> grids_streamed;  // counts the loops that their time has sent to a stream
  loop_split split;
  serial_runs serial;

 private:
  struct side_costs {
    times under;
    relaxed_atomic<float> quickest;
    float others_work = 0;  // since it was last timed or tried
    clock::time_point timed_at;
    float patience = tuning::first_trial_patience;  // how many times its cost the next trial waits for
    float trial_left_ns = tuning::waking_ns;
  };

  bool is_always_timed() const { return !is_sure_of_cores() || time_on(cores) > tuning::always_timed_ns; }
  float lag_of(unsigned side) const;
  void earn_trial(unsigned side, float work, clock::time_point now);

  std::atomic<unsigned> trials_due_{0};  // a bit for each side
  std::vector<side_costs> sides_;
  alignas(cache_line) spin_lock lock_;  // held for writing times to sides_
  std::array<submit_time, 2> submitting_;
};

}  // namespace tandem::detail
