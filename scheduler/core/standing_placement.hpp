#pragma once

#include "runtime/address_space.hpp"
#include "scheduler/task/accesses.hpp"

#include <array>
#include <utility>

namespace tandem::detail {

// Gives a thread's next `anywhere` tasks a side without asking the offload, if they differ from one that it has placed
// only in where their views begin. Asking would add a fifth to the submission of a tiny task.
class standing_placement {
 public:
  // For so many tasks like the example, while offload::memory_key() is `key` and no memory leaves a device's reach.
  // bounds_of(i) gives the bytes within which view i must lie. It does nothing for an example with many views, pointers
  // or modifiers, or one that is out of those bounds.
  template <class Bounds>
  void grant(task_record& example, std::span<const viewed_range> views, Bounds bounds_of, std::uint64_t key,
             unsigned tasks) {
    assert(granted_ == 0);
    if (views.size() > views_.size() || example.kind->survey != nullptr || example.extras != nullptr) return;
    key_ = key;
    removals_ = address_space::removals();
    view_count_ = views.size();
    for (std::size_t i = 0; i < view_count_; ++i) {
      const byte_range bounds = bounds_of(i);
      if (views[i].begin < bounds.begin || views[i].end > bounds.end) return;
      const std::size_t bytes = views[i].end - views[i].begin;
      views_[i] = {bytes, bounds.begin, bounds.end - bytes - bounds.begin};
    }
    kind_ = example.kind;
    costs_ = example.costs();
    where_ = example.where;
    why_ = example.why;
    magnitude_ = example.magnitude();
    granted_ = left_ = tasks;
  }

  // Places no more.
  void suspend() { kind_ = nullptr; }
  // The same, and returns how many it has placed since the grant.
  unsigned revoke() {
    suspend();
    return std::exchange(granted_, 0) - std::exchange(left_, 0);
  }

  bool try_place(task_record& task, std::span<const viewed_range> views, std::uint64_t key) {
    if (task.kind != kind_ || key != key_ || address_space::removals() != removals_ || left_ == 0 ||
        task.extras != nullptr || views.size() != view_count_)
      return false;
    const view_pattern* wanted = views_.data();
    for (const viewed_range& view : views) {
      if (view.end - view.begin != wanted->bytes || view.begin - wanted->lowest > wanted->slack) return false;
      ++wanted;
    }
    if (task.kind->magnitude != nullptr && task.magnitude() != magnitude_) return false;
    --left_;
    task.portable().costs = costs_;
    task.where = where_;
    task.why = why_;
    return true;
  }

 private:
  struct view_pattern {
    std::size_t bytes;
    std::uintptr_t lowest, slack;  // for where it begins
  };

  const task_kind* kind_ = nullptr;
  std::uint64_t key_ = 0, removals_ = 0;
  task_costs* costs_ = nullptr;
  unsigned granted_ = 0, left_ = 0, magnitude_ = 0;
  placement where_{};
  reason why_{};
  std::size_t view_count_ = 0;
  std::array<view_pattern, 8> views_{};
};

inline thread_local constinit standing_placement standing;

}  // namespace tandem::detail
