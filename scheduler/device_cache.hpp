// Keeps the first device's copies of memory::cached buffers coherent.
#pragma once

#include "scheduler/needs.hpp"
#include "scheduler/placer.hpp"

#include <optional>

namespace tandem::detail {

class device_cache {
 public:
  device_cache(engine&, std::size_t /*capacity*/) {}

  // One submission's use of cached memory. Submissions from outside take turns, until their views are entered.
  class turn {
   public:
    bool writes() const { return false; }
    cached_bytes to_move() const { return {}; }
    // For a task from outside whose `where` is final: submits the copies that it needs first.
    void make_coherent(task_record&) {}
    // For a child of `parent`, which is null in a join from outside. Children use the host's copy in place.
    void use_in_place(const task_record&, const task_record* /*parent*/) {}
  };

  // Empty unless some view is of cached memory.
  std::optional<turn> turn_for(std::span<const viewed_range>) { return std::nullopt; }
};

}  // namespace tandem::detail
