// What it takes to launch one of Tandem's kernels, by itself or in a CUDA graph.
#pragma once

#include <tandem/gpu/ring.hpp>

#include <memory>

namespace tandem::detail::cuda {

struct loaded_kernel {
  const void* function;
  std::shared_ptr<const void> code;  // must outlast its launches; may be null
  bool awaits_last_kernel = false;   // by itself, so that it may be started before that has ended
  bool can_fail = true;
};

class kernel_source {
 public:
  // The kernel for a gpu_kind's launch_symbol, or for null that of the workers.
  virtual loaded_kernel kernel_for(const void* symbol) = 0;

 protected:
  ~kernel_source() = default;
};

// CUDA only reads them.
struct kernel_arguments {
  void** get() { return const_cast<void**>(each); }
  const void* each[2];
};

// The workers' kernel stages a task's arguments there too.
inline std::size_t shared_bytes_of(const void* symbol, const gpu::launch_terms& terms) {
  return offsetof(gpu::worker_state, memory) + terms.team_memory + (symbol == nullptr ? gpu::payload_bytes : 0);
}

}  // namespace tandem::detail::cuda
