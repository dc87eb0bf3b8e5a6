// What buffers and allocators hold on to: a runtime's memory, which outlives the runtime for as long as they do.
#pragma once

#include "runtime/address_space.hpp"

namespace tandem::detail {

class memory_home {
 public:
  address_space space;
};

}  // namespace tandem::detail
