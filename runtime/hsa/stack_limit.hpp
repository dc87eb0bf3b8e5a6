// How a dispatch tells the guards of compiler/stack_guards.hpp how many bytes of stack a lane may use.
#pragma once

#include <cstddef>

namespace tandem::detail::hsa {

// The limit's offset among the kernel's hidden arguments: that of hidden_global_offset_z, which only OpenCL reads.
// HIP leaves it 0, which means no limit, so the application's own kernels can share functions with tasks.
inline constexpr std::size_t stack_limit_at = 56;

}  // namespace tandem::detail::hsa
