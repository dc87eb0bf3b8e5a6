// How the kernel of one task type is declared and begins on an AMD GPU.
#pragma once

#include <tandem/gpu/launch.hpp>
#include <tandem/gpu/symbols_amdgpu.hpp>

// A work-group puts one wave on each SIMD of a gfx9 GPU, and four on a later one's. Asking for one more leaves
// registers for the kernel with which ROCr copies, and so lets the host cancel a launch.
#if defined(__GFX9__)
#define TANDEM_OWN_KERNEL __attribute__((global, amdgpu_flat_work_group_size(1, 256), amdgpu_waves_per_eu(2)))
#else
#define TANDEM_OWN_KERNEL __attribute__((global, amdgpu_flat_work_group_size(1, 256), amdgpu_waves_per_eu(5)))
#endif

namespace tandem::detail::gpu {

// Such a kernel takes (group_pointer, launch_terms, launch_args). Without the first, LLVM would move local variables
// into group memory, where they would overlap the work-group's state.
using group_pointer = __attribute__((address_space(3))) unsigned char*;

#if TANDEM_DEVICE_PASS
// The kernel's parameters where they lie. Taking their address would give each lane a copy on its stack.
__attribute__((device, always_inline)) inline const launch_parameters& own_parameters() {
  return *(const launch_parameters*)__builtin_amdgcn_kernarg_segment_ptr();
}

// The work-group has one task, so a lane that fails can take its wave with it.
__attribute__((device, always_inline)) inline void enter_own_kernel() {
  machine::group().failure_ends_wave = true;
  machine::group().lane_has_failed[machine::rank()] = false;
}
#endif

}  // namespace tandem::detail::gpu
