#include "runtime/hsa/kernels.hpp"

#include <fmt/format.h>
#include <tandem/error.hpp>
#include <tandem/gpu/group_memory.hpp>

#include <algorithm>

namespace tandem::detail::hsa {
namespace {

// ROCr gives a wave at most 8,387,584 bytes (MAX_WAVE_SCRATCH), here shared by 64 lanes.
constexpr std::size_t most_private_bytes = 131'056;
constexpr std::size_t stack_alignment = 16;

// Lies beyond a stack's limit, for what a guard does not count: spilled registers, and the calls that report a failure.
// A function that uses all 256 vector registers saves 112 of them, in 448 bytes.
constexpr std::uint32_t stack_reserve = 1024;
constexpr std::size_t largest_stack = most_private_bytes - stack_reserve;

std::uint32_t limit_for(std::size_t stack) {
  return static_cast<std::uint32_t>(std::clamp(gpu::round_up(stack, stack_alignment), stack_alignment, largest_stack));
}

void give_stack(kernel& code, std::uint32_t limit) {
  code.stack_limit = limit;
  code.private_bytes = limit + stack_reserve;
}

}  // namespace

kernels::kernels(const executable& code, std::size_t gpu_stack)
    : code_(code), gpu_stack_(gpu_stack), workers_(find(workers_symbol())), workers_own_stack_(workers_.private_bytes) {
  if (gpu_stack > largest_stack - workers_own_stack_) {
    throw error(fmt::format("options::gpu_stack is {} bytes, and this GPU allows {}", gpu_stack,
                            largest_stack - workers_own_stack_));
  }
  workers_.group_bytes = gpu::group_bytes;
  give_stack(workers_, limit_for(workers_own_stack_ + gpu_stack));
}

kernel kernels::find(const void* stand_in) const {
  const kernel found = code_.find_kernel(stand_in);
  if (found.group_bytes > gpu::group_memory_at) {
    throw error("a function that GPU tasks can reach declares __shared__ memory; use team::scratch instead");
  }
  return found;
}

// With only half of gpu_stack on top, the usual small frames do not make the workers' stack grow.
std::size_t kernels::with_spare(std::size_t known) const { return std::max(gpu_stack_, known + gpu_stack_ / 2); }

kernel kernels::workers() const {
  const std::lock_guard lock(mutex_);
  return workers_;
}

std::uint32_t kernels::make_room_for(const gpu::entry_symbols& entry) {
  const std::size_t known = find(entry.caller).private_bytes;
  if (workers_own_stack_ + known > largest_stack) {
    throw error(fmt::format("a task has {} bytes of local variables, and this GPU allows {}; keep them in a buffer",
                            known, largest_stack - workers_own_stack_));
  }
  const std::uint32_t limit = limit_for(workers_own_stack_ + with_spare(known));
  const std::lock_guard lock(mutex_);
  give_stack(workers_, std::max(workers_.stack_limit, limit));
  return limit + stack_reserve;
}

kernel kernels::for_launch(const gpu::launch_symbols& symbols, const gpu::launch_terms& terms) {
  const std::lock_guard lock(mutex_);
  auto known = launched_.find(symbols.kernel);
  if (known == launched_.end()) known = launched_.emplace(symbols.kernel, find(symbols.kernel)).first;
  kernel sized = known->second;
  if (sized.has_dynamic_stack) give_stack(sized, limit_for(with_spare(sized.private_bytes)));
  // The host cancels by a copy, which ROCr does with a kernel. With a worker's group memory, only one work-group fits
  // on a compute unit, and so leaves room for that.
  sized.group_bytes =
      terms.cancellable ? gpu::group_bytes : gpu::group_bytes_with(symbols.own_memory + terms.team_memory);
  return sized;
}

}  // namespace tandem::detail::hsa
