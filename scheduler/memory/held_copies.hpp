// Lets the children of a task that was given the GPU's copies of its views run on either side.
//
// The coherence state takes such a task to leave what it writes on the device. So it keeps a state of its own for those
// bytes, with copies that are children too. What it only reads must be current on each side that reads it.
#pragma once

#include "scheduler/memory/loans.hpp"

namespace tandem::detail {

// The coherence state within one task. Call it from that task's code, and in the order of its children.
class held_copies {
 public:
  held_copies(scheduler_core& owner, const range_set& written)
      : owner_(owner), written_(written), stale_on_host_(written) {}
  held_copies(const held_copies&) = delete;
  held_copies& operator=(const held_copies&) = delete;
  // Submits the uploads of what children wrote on the host.
  ~held_copies();

  cached_bytes to_move(std::span<const viewed_range>) const;
  // Submits the copies that a child needs first. Returns the views by which it must be ordered among them.
  std::vector<viewed_range> prepare(copy_side, std::span<const viewed_range>);

 private:
  range_set& stale_on(copy_side side) { return side == copy_side::host ? stale_on_host_ : stale_on_device_; }
  void bring_to(copy_side, const range_set&);

  scheduler_core& owner_;
  const range_set& written_;
  range_set stale_on_host_, stale_on_device_;
};

}  // namespace tandem::detail
