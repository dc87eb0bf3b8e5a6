// The kernels that run tasks, each with the group memory and the stack that its dispatches must ask for.
//
// A code object records a kernel's stack as far as its calls are direct and do not recurse. Lanes with less stack than
// they use overwrite each other's silently. So the workers, which call through pointers, get the stack of the largest
// entry that has been looked up, and options::gpu_stack is left for what the compiler cannot know. Recursion beyond
// that fails its task: see compiler/stack_guards.hpp.
#pragma once

#include "runtime/hsa/executable.hpp"

#include <tandem/gpu/symbols_amdgpu.hpp>

#include <map>
#include <mutex>

namespace tandem::detail::hsa {

// Any thread may call any member.
class kernels {
 public:
  kernels(const executable&, std::size_t gpu_stack);

  kernel workers() const;
  // Gives later results of workers() room for this entry. Returns the private bytes that they need for it.
  std::uint32_t make_room_for(const gpu::entry_symbols&);

  kernel for_launch(const gpu::launch_symbols&, const gpu::launch_terms&);

 private:
  kernel find(const void* stand_in) const;
  std::size_t with_spare(std::size_t known) const;

  const executable& code_;
  const std::size_t gpu_stack_;
  mutable std::mutex mutex_;
  kernel workers_;
  const std::uint32_t workers_own_stack_;
  std::map<const void*, kernel> launched_;
};

}  // namespace tandem::detail::hsa
