// What buffers and allocators hold on to: a runtime's memory, which outlives the runtime for as long as they do.
#pragma once

#include "runtime/address_space.hpp"

namespace tandem::detail {

class device_cache;

class memory_home {
 public:
  address_space space;

  std::mutex cache_mutex;
  device_cache* cache = nullptr;  // null once the runtime is gone
};

}  // namespace tandem::detail
