#pragma once

#include "scheduler/record.hpp"

#include <algorithm>
#include <span>
#include <vector>

namespace tandem::detail {

// The predecessors of a GPU task, kept so that it can be sent as soon as they all have been.
struct gpu_links {
  explicit gpu_links(std::span<const weak_task> tasks) : count_(tasks.size()) {
    if (count_ <= few_.size()) {
      std::ranges::copy(tasks, few_.begin());
    } else {
      many_.assign(tasks.begin(), tasks.end());
    }
  }

  std::span<const weak_task> predecessors() const { return {many_.empty() ? few_.data() : many_.data(), count_}; }

  // In a record's block, leaving alone the part that stale weak references may read.
  static void* operator new(std::size_t) {
    return static_cast<char*>(block_pool::take(size_class)) + sizeof(task_record);
  }
  static void operator delete(void* links) {
    block_pool::give(static_cast<char*>(links) - sizeof(task_record), size_class);
  }

 private:
  static constexpr unsigned size_class = 2;

  std::size_t count_;
  std::array<weak_task, 10> few_;
  std::vector<weak_task> many_;
};

static_assert(sizeof(task_record) + sizeof(gpu_links) <= block_pool::bytes_in(2));

}  // namespace tandem::detail
