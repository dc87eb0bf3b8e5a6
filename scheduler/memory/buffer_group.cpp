#include "scheduler/memory/buffer_group.hpp"

#include <algorithm>

namespace tandem::detail {

void buffer_group::start_on(copy_side side, bool as_trial) {
  is_new_ = false;
  side_ = side;
  if (as_trial) trial_left_ = length_of_trial();
}

void buffer_group::note_views(std::size_t count, float bytes) {
  const float each = bytes / static_cast<float>(std::max<std::size_t>(count, 1));
  bytes_in_view_ = std::max(each, bytes_in_view_ + (each - bytes_in_view_) / tuning::tasks_in_window);
}

float buffer_group::time_to_copy() const {
  const float copies = bytes_in_view_ != 0 ? static_cast<float>(bytes_) / bytes_in_view_ : 0;
  return std::max(time_to_move(bytes_), copies * tuning::copy_submit_ns);
}

bool buffer_group::add_work(copy_side going_to, float time, float elsewhere) {
  if (is_on_trial()) {
    trial_left_ -= time;
    return false;
  }
  work_ += time;
  longest_elsewhere_ = std::max(longest_elsewhere_, elsewhere);
  if (work_ < patience_ * (length_of_trial() + longest_elsewhere_ + 2 * time_to_copy())) return false;
  move_from(going_to);
  trial_left_ = length_of_trial();
  return true;
}

// Gains count up to a move there and back. A group that has paid off then stays when the host goes through all of it
// once, and still follows a change in the program after losing three moves' time.
void buffer_group::add_loss(float time) {
  const float moving = cost_of_moving();
  balance_ = std::max(balance_ + time, -2 * moving);
  if (balance_ <= moving) return;
  balance_ = moving;
  if (!is_on_trial()) move_from(side_);
}

void buffer_group::move_from(copy_side left) {
  side_ = left == copy_side::host ? copy_side::device : copy_side::host;
  balance_ = work_ = longest_elsewhere_ = trial_left_ = 0;
  patience_ = std::min(patience_ * tuning::patience_growth, tuning::most_group_patience);
}

buffer_group& group_membership::group() noexcept {
  while (group_->merged_into_) group_ = group_->merged_into_;
  return *group_;
}

// The larger group decides the side, and the links to it stay short.
buffer_group& group_membership::join(group_membership& other) {
  if (group_ && group_ == other.group_) return group();
  for (group_membership* const each : {this, &other}) {
    if (each->group_) continue;
    each->group_ = std::make_shared<buffer_group>();
    each->group_->bytes_ = each->bytes_;
  }
  if (&group() == &other.group()) return group();
  const bool is_larger = group_->bytes_ >= other.group_->bytes_;
  const std::shared_ptr<buffer_group>& larger = is_larger ? group_ : other.group_;
  buffer_group& smaller = is_larger ? *other.group_ : *group_;
  larger->bytes_ += smaller.bytes_;
  smaller.merged_into_ = larger;
  return *larger;
}

void group_membership::leave() noexcept {
  if (group_) group().bytes_ -= bytes_;
  group_.reset();
}

// With the group on the other side, what its tasks wrote has to come over, and what is written here has to go back.
void group_membership::note_fixed_use(copy_side side, std::size_t bytes, bool writes) noexcept {
  if (!group_) return;
  const float copying = time_to_move(bytes) * ((is_written_by_placed_tasks_ ? 1.F : 0.F) + (writes ? 1.F : 0.F));
  buffer_group& all = group();
  all.add_loss(side == all.side() ? -copying : copying);
}

}  // namespace tandem::detail
