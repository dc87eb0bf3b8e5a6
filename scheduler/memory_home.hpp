// What buffers and allocators hold on to: a runtime's memory, which outlives the runtime for as long as they do.
#pragma once

#include "runtime/address_space.hpp"
#include "scheduler/needs.hpp"

#include <shared_mutex>

namespace tandem::detail {

class memory_home {
 public:
  address_space space;

  // Null once the runtime has drained.
  void set_engine(engine*);

  // Frees the memory as soon as no task views it, without waiting for that.
  void free_when_unused(byte_range);
  // Waits until no task views the application's memory, then withdraws it from the device.
  void unshare_when_unused(byte_range);
  // For memory that changes hands: the failures of its last owner say nothing about the next.
  void forget_failures(byte_range);

 private:
  std::shared_mutex mutex_;
  engine* engine_ = nullptr;
};

}  // namespace tandem::detail
