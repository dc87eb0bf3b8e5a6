// The HSA back end: AMD GPUs and APUs through ROCr, with no use of HIP's runtime.
#include "runtime/backend.hpp"

#include "runtime/hsa/queue.hpp"
#include "runtime/hsa/row_copy.hpp"
#include "runtime/hsa/stream.hpp"

#include <fmt/format.h>
#include <tandem/gpu/group_memory.hpp>

#include <algorithm>
#include <array>

namespace tandem::detail::hsa {
namespace {

// Each is a queue, of which a process has few in hardware.
constexpr unsigned lease_slots = 4;

// A dispatch counts its work-items in 32 bits.
constexpr unsigned most_groups = 1U << 20;

device_description describe_device(const platform& machine, unsigned ordinal) {
  const gpu_agent& gpu = machine.gpus[ordinal];
  const unsigned team_size = std::min(gpu.largest_group, largest_team);
  return {.name = fmt::format("{} ({}{})", gpu.product, gpu.isas.front(), gpu.is_apu ? ", APU" : ""),
          // A worker takes most of a compute unit's 64 KiB of group memory.
          .workers = std::clamp(gpu.compute_units, 2U, gpu::most_workers),
          .lease_slots = lease_slots,
          .blocks_at_once = gpu.groups_at_once(team_size, gpu::group_bytes_with(0)),
          .most_blocks = most_groups,
          .team_size = team_size,
          .ordinal = ordinal,
          .warp_size = gpu.wave_size,
          .devices_alike = static_cast<unsigned>(machine.gpus.size()),
          .ticks_per_microsecond = static_cast<double>(gpu.ticks_per_second) / 1e6,
          .wall_ticks_per_microsecond = static_cast<double>(gpu.ticks_per_second) / 1e6,
          .reaches_all_host_memory = machine.gpus_reach_all_host_memory,
          .shares_host_memory = gpu.is_apu,
          .streams = stream_api::hsa};
}

class hsa_backend final : public backend {
 public:
  hsa_backend(const platform& machine, unsigned ordinal, const backend_settings& settings)
      : gpu_(machine.gpus[ordinal]),
        description_(describe_device(machine, ordinal)),
        memory_(machine, gpu_),
        code_(gpu_),
        kernels_(code_, settings.stack_bytes),
        stack_in_use_(kernels_.workers().private_bytes) {
    leases_[0] = std::make_shared<queue>(gpu_, memory_);
  }

  const device_description& description() const override { return description_; }

  bool pin(void* data, std::size_t bytes) override { return memory_.pin(data, bytes); }
  void unpin(void* data) noexcept override { memory_.unpin(data); }
  void* allocate_pinned(std::size_t bytes) override { return memory_.allocate_shared(bytes).release(); }

  void* allocate(std::size_t bytes) override {
    throw_if_failed();
    return memory_.allocate_on_device(bytes).release();
  }
  void release(void* data) noexcept override { api().amd_memory_pool_free(data); }

  // ROCr copies and fills on queues of its own, so neither waits behind the workers. After a fault they would never
  // end.
  void copy(void* to, const void* from, std::size_t bytes) override {
    throw_if_failed();
    check(api().memory_copy(to, from, bytes), "copy");
  }
  void clear(void* data, std::size_t bytes) override {
    throw_if_failed();
    check(api().amd_memory_fill(data, 0, bytes / sizeof(std::uint32_t)), "clear device memory");
  }

  // ROCr's own copy of a rectangle takes a DMA engine, and its result is only promised to kernels that start later.
  void copy_rows(void* to, const void* from, std::size_t bytes, std::size_t rows, std::size_t pitch) override {
    if (rows < 2 || bytes == 0 || !memory_.has_pinned_all()) return backend::copy_rows(to, from, bytes, rows, pitch);
    throw_if_failed();
    const std::lock_guard lock(copies_mutex_);
    if (!copies_) copies_.emplace(gpu_, memory_);
    const unsigned group_size = description_.team_size;
    const auto groups =
        static_cast<unsigned>(std::min<std::size_t>(rows * bytes / 16 / group_size + 1, description_.blocks_at_once));
    const row_copy terms{to, from, bytes, rows, pitch, std::size_t{groups} * group_size};
    copies_->dispatch(row_copy_, groups, group_size, terms);
    copies_->drain();
    copies_->throw_if_failed();
  }

  gpu::word entry_address(const gpu_kind& kind) override {
    const auto& symbols = *static_cast<const gpu::entry_symbols*>(kind.device_symbol());
    await_stack(kernels_.make_room_for(symbols));
    gpu::word entry = 0;
    copy(&entry, code_.find_variable(symbols.address), sizeof entry);
    return entry;
  }

  void launch(const gpu::lease& terms) override {
    const std::lock_guard my_turn(launch_mutex_);
    std::unique_lock lock(mutex_);
    std::shared_ptr<queue>& in_slot = leases_[terms.slot];
    if (!in_slot) in_slot = std::make_shared<queue>(gpu_, memory_);
    lock.unlock();
    in_slot->dispatch(kernels_.workers(), terms.workers, description_.team_size, terms);
  }

  // A tree's kernel has as much group memory as a worker.
  unsigned workers_at_once(const void* /*kernel*/) override { return gpu_.compute_units; }

  std::unique_ptr<device_stream> open_stream(bool urgent) override {
    return std::make_unique<stream>(gpu_, memory_, kernels_, urgent);
  }

  void drain() noexcept override {
    for (const std::shared_ptr<queue>& each : leases()) {
      if (each) each->drain();
    }
  }
  std::optional<std::string> fault() override {
    for (const std::shared_ptr<queue>& each : leases()) {
      if (std::optional<std::string> cause = each ? each->fault() : std::nullopt) return cause;
    }
    return std::nullopt;
  }

 private:
  using lease_queues = std::array<std::shared_ptr<queue>, lease_slots>;

  lease_queues leases() {
    const std::lock_guard lock(mutex_);
    return leases_;
  }

  // Returns when no lease with a smaller stack is left, since such a one could take the next task.
  void await_stack(std::uint32_t bytes) {
    std::unique_lock between_launches(launch_mutex_);
    if (bytes <= stack_in_use_) return;
    between_launches.unlock();
    drain();
    between_launches.lock();
    stack_in_use_ = std::max(stack_in_use_, bytes);
  }

  void throw_if_failed() {
    for (const std::shared_ptr<queue>& each : leases()) {
      if (each) each->throw_if_failed();
    }
  }

  gpu_agent gpu_;
  device_description description_;
  memory memory_;
  executable code_;
  const kernel row_copy_ = code_.find_kernel(row_copy_symbol());
  kernels kernels_;
  std::mutex launch_mutex_;     // held from choosing a lease's stack until it is dispatched
  std::uint32_t stack_in_use_;  // no lease has less
  std::mutex mutex_, copies_mutex_;
  // Last, so that the kernels have ended before their code goes.
  std::optional<queue> copies_;
  lease_queues leases_;
};

}  // namespace
}  // namespace tandem::detail::hsa

extern "C" [[gnu::visibility("default")]] tandem::detail::backend* tandem_open_hsa(
    const tandem::detail::backend_settings& settings) {
  namespace hsa = tandem::detail::hsa;
  const hsa::platform machine = hsa::usable_part_of(hsa::discover());
  auto opened = std::make_unique<hsa::hsa_backend>(machine, settings.index % static_cast<unsigned>(machine.gpus.size()),
                                                   settings);
  for (const hsa::gpu_agent& each : machine.gpus) hsa::add_target_in_use(hsa::target_for(each));
  return opened.release();
}
