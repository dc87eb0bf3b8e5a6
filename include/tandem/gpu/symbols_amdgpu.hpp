// What a task type's code tells the HSA back end about itself. A kernel or a variable is named by the address of its
// stand-in on the host.
#pragma once

#include <tandem/gpu/ring.hpp>

namespace tandem::detail::gpu {

// Behind a gpu_kind's device_symbol.
struct entry_symbols {
  const void* address;  // a variable that holds the entry's
  const void* caller;   // a kernel that only calls the entry, and so has its stack
};

// Behind a gpu_kind's launch_symbol.
struct launch_symbols {
  const void* kernel;
  unsigned own_memory;  // bytes of worker_state::memory that it uses, besides launch_terms::team_memory
};

// The parameters of such a kernel.
struct launch_parameters {
  std::uint32_t unused;  // its group_pointer
  launch_terms terms;
  launch_args args;
};

}  // namespace tandem::detail::gpu
