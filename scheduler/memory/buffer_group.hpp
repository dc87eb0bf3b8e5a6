// Which side a program's `anywhere` tasks use cached memory on.
//
// Buffers that such tasks view together form a group, which is on one side as a whole, so that the steps of an
// iterative program do not pull them to and fro. The group keeps a balance of the time that it has lost by being there,
// less what it has gained. It moves when that passes the time that moving takes.
#pragma once

#include "scheduler/memory/device_copy.hpp"

#include <memory>
#include <utility>

namespace tandem::detail {

// In nanoseconds, as are all times here.
float time_to_move(std::size_t bytes);

// Only the thread that has a device_cache::transaction may use it.
class buffer_group {
 public:
  copy_side side() const { return side_; }
  // Does nothing but for the group's first task.
  void start_on(copy_side side) {
    if (!std::exchange(has_started_, true)) side_ = side;
  }

  // Something took this much longer than it would have with the group on the other side. A gain is negative.
  void add_loss(float time);

 private:
  friend class group_membership;

  copy_side side_ = copy_side::device;
  bool has_started_ = false;
  std::size_t bytes_ = 0;
  float balance_ = 0;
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
