#include "runtime/hsa/queue.hpp"

#include "runtime/hsa/stack_limit.hpp"

#include <tandem/error.hpp>

#include <algorithm>
#include <cstring>

namespace tandem::detail::hsa {
namespace {

// A failed queue signals nothing, so a sleeper wakes this often to look: 10 ms of ROCr's clock on Linux.
constexpr std::uint64_t nap_ticks = 10'000'000;

// What follows a kernel's own arguments in version 5 of the code object (LLVM's AMDGPU guide), as far as a dispatch in
// one dimension sets it. The rest is zero.
struct hidden_arguments {
  std::uint32_t group_count[3];
  std::uint16_t group_size[3];
  std::uint16_t remainder[3];
  std::uint64_t reserved[2];
  std::uint64_t global_offset[2];
  std::uint64_t stack_limit;
  std::uint16_t dimensions;
};
static_assert(offsetof(hidden_arguments, group_size) == 12 && offsetof(hidden_arguments, dimensions) == 64);
static_assert(offsetof(hidden_arguments, stack_limit) == stack_limit_at);

void write_kernargs(std::span<std::byte> to, std::span<const std::byte> own, const hidden_arguments& hidden) {
  std::memcpy(to.data(), own.data(), own.size());
  std::memset(to.data() + own.size(), 0, to.size() - own.size());
  const std::size_t hidden_at = (own.size() + 7) / 8 * 8;
  if (hidden_at < to.size()) std::memcpy(&to[hidden_at], &hidden, std::min(sizeof hidden, to.size() - hidden_at));
}

constexpr std::uint16_t setup = 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS;

}  // namespace

queue::queue(const gpu_agent& gpu, const memory& pools, hsa_queue_type_t type) : pools_(pools), ring_(gpu, type) {}

const queue::slot& queue::free_slot(std::size_t kernarg_bytes) {
  throw_if_failed();
  if (slots_.empty() || api().signal_load_scacquire(slots_.front().running.get()) != 0) {
    return slots_.emplace_back(slot{pools_.allocate_kernargs(kernarg_bytes), kernarg_bytes, make_signal(0)});
  }
  std::rotate(slots_.begin(), slots_.begin() + 1, slots_.end());
  slot& reused = slots_.back();
  if (reused.kernarg_bytes < kernarg_bytes) {
    reused.kernargs = pools_.allocate_kernargs(kernarg_bytes);
    reused.kernarg_bytes = kernarg_bytes;
  }
  return reused;
}

void queue::dispatch_bytes(const kernel& code, std::uint32_t groups, std::uint16_t group_size,
                           std::span<const std::byte> arguments) {
  require_same_process();
  const std::lock_guard lock(mutex_);
  const slot& mine = free_slot(code.kernarg_bytes);
  write_kernargs({static_cast<std::byte*>(mine.kernargs.get()), code.kernarg_bytes}, arguments,
                 {{groups, 1, 1}, {group_size, 1, 1}, {}, {}, {}, code.stack_limit, 1});
  api().signal_store_relaxed(mine.running.get(), 1);
  ring_.add<hsa_kernel_dispatch_packet_t>(HSA_PACKET_TYPE_KERNEL_DISPATCH, setup, [&](auto& packet) {
    packet.workgroup_size_x = group_size;
    packet.workgroup_size_y = packet.workgroup_size_z = 1;
    packet.grid_size_x = groups * group_size;
    packet.grid_size_y = packet.grid_size_z = 1;
    packet.private_segment_size = code.private_bytes;
    packet.group_segment_size = code.group_bytes;
    packet.kernel_object = code.object;
    packet.kernarg_address = mine.kernargs.get();
    packet.completion_signal = mine.running.get();
    packet.reserved0 = 0;
    packet.reserved2 = 0;
  });
}

// A wait may end early, with any value.
void queue::await(const slot& awaited) const {
  do {
    throw_if_failed();
  } while (api().signal_wait_scacquire(awaited.running.get(), HSA_SIGNAL_CONDITION_EQ, 0, nap_ticks,
                                       HSA_WAIT_STATE_BLOCKED) != 0);
}

void queue::drain() noexcept {
  try {
    require_same_process();
    const std::lock_guard lock(mutex_);
    for (const slot& each : slots_) await(each);
  } catch (const error&) {
    return;  // nothing is left running on a failed queue, nor in the child of a fork
  }
}

}  // namespace tandem::detail::hsa
