// Which side a program's `anywhere` tasks use cached memory on.
//
// Buffers that such tasks view together form a group, which is on one side as a whole, so that the steps of an
// iterative program do not pull them to and fro. The group keeps a balance of the time that it has lost by being there,
// less what it has gained. It moves when that passes the time that moving takes.
//
// The other side's times are learned in the same way, for all the group's tasks at once: in a trial the group moves,
// and stays for a while whatever it loses. Each move makes the next trial later, so the bytes copied stay few.
#pragma once

#include "scheduler/costs/tuning.hpp"
#include "scheduler/memory/device_copy.hpp"

#include <memory>

namespace tandem::detail {

// In nanoseconds, as are all times here.
inline float time_to_move(std::size_t bytes) {
  return bytes == 0 ? 0 : tuning::copy_start_ns + static_cast<float>(bytes) / tuning::bus_bytes_per_ns;
}

// Only the thread that has a device_cache::transaction may use it.
class buffer_group {
 public:
  copy_side side() const { return side_; }
  bool is_on_trial() const { return trial_left_ > 0; }
  // Until its first task has given it a side.
  bool is_new() const { return is_new_; }
  void start_on(copy_side, bool as_trial);
  // Of a task that is weighed. Data moves as tasks view it, so these say how many copies a move takes.
  void note_views(std::size_t count, float bytes);

  // A task takes `time` on the side where it is going, and would take `elsewhere` on the other. That uses up a trial,
  // or earns the next. Returns true if one begins, on that other side.
  bool add_work(copy_side going_to, float time, float elsewhere);
  // Something took this much longer than it would have with the group on the other side. A gain is negative.
  void add_loss(float time);
  void move_from(copy_side);

 private:
  friend class group_membership;

  float time_to_copy() const;
  // The other side's threads are asleep.
  float cost_of_moving() const { return tuning::waking_ns + time_to_copy(); }
  // Long enough for them to wake, and to be timed.
  float length_of_trial() const { return tuning::waking_ns + cost_of_moving(); }

  copy_side side_ = copy_side::device;
  bool is_new_ = true;
  std::size_t bytes_ = 0;
  float bytes_in_view_ = 0;  // the most of late
  float balance_ = 0;
  float trial_left_ = 0;
  float work_ = 0, longest_elsewhere_ = 0;  // since the last move or trial
  float patience_ = tuning::first_group_patience;
  std::shared_ptr<buffer_group> merged_into_;
};

// A buffer's link to its group, which it has from the first time that an `anywhere` task views it.
class group_membership {
 public:
  explicit group_membership(std::size_t bytes) : bytes_(bytes) {}

  // Merges the two buffers' groups, and returns the result. They may be the same buffer.
  buffer_group& join(group_membership&);
  void leave() noexcept;

  void note_placed_write() { is_written_by_placed_tasks_ = true; }
  // The host, or a task that has no choice of side, uses so many bytes there.
  void note_fixed_use(copy_side, std::size_t bytes, bool writes) noexcept;

 private:
  buffer_group& group() noexcept;

  const std::size_t bytes_;
  std::shared_ptr<buffer_group> group_;  // or one that was merged into it
  bool is_written_by_placed_tasks_ = false;
};

}  // namespace tandem::detail
