#pragma once

#include "scheduler/task/accesses.hpp"

#include <array>

namespace tandem::detail {

// Recognises tasks that differ from one example only in where their views begin, within bounds. That takes a third of
// the instructions of looking up a task's costs and memory.
class task_pattern {
 public:
  void clear() { kind_ = nullptr; }

  // bounds_of(i) gives the bounds for view i. A task with many views, pointers or modifiers leaves the pattern clear.
  template <class Bounds>
  void set(task_record& example, std::span<const viewed_range> views, Bounds bounds_of) {
    if (views.size() > views_.size() || example.kind->survey != nullptr || example.extras != nullptr) return clear();
    kind_ = example.kind;
    magnitude_ = example.magnitude();
    count_ = views.size();
    for (std::size_t i = 0; i < count_; ++i) {
      const byte_range bounds = bounds_of(i);
      const std::size_t bytes = views[i].end - views[i].begin;
      views_[i] = {bytes, bounds.begin, bounds.end - bytes - bounds.begin};
    }
  }

  bool matches(task_record& task, std::span<const viewed_range> views) const {
    if (task.kind != kind_ || task.extras != nullptr || views.size() != count_) return false;
    const view_pattern* wanted = views_.data();
    for (const viewed_range& view : views) {
      if (view.end - view.begin != wanted->bytes || view.begin - wanted->lowest > wanted->slack) return false;
      ++wanted;
    }
    return task.magnitude() == magnitude_;
  }

 private:
  struct view_pattern {
    std::size_t bytes;
    std::uintptr_t lowest, slack;  // for where it begins
  };

  const task_kind* kind_ = nullptr;
  unsigned magnitude_ = 0;
  std::size_t count_ = 0;
  std::array<view_pattern, 8> views_{};
};

}  // namespace tandem::detail
