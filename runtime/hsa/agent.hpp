// What HSA says about this machine: its GPUs, and the pools of memory that Tandem uses.
#pragma once

#include "runtime/hsa/library.hpp"

#include <cstdint>
#include <vector>

namespace tandem::detail::hsa {

struct gpu_agent {
  hsa_agent_t handle;
  std::string product;
  std::vector<std::string> isas;  // the most specific first, such as "gfx942:sramecc+:xnack-"
  bool is_apu;
  hsa_profile_t profile;
  std::uint32_t compute_units, waves_in_unit, largest_group, wave_size, smallest_queue;
  std::uint64_t ticks_per_second;
  hsa_amd_memory_pool_t own_pool;
  // Both are on the nearest NUMA node.
  hsa_amd_memory_pool_t shared_pool;  // fine-grained host memory: each side sees the other's stores while kernels run
  hsa_amd_memory_pool_t kernarg_pool;

  // How many work-groups fit together, as far as waves and group memory limit that.
  unsigned groups_at_once(unsigned threads, std::uint32_t group_bytes) const;
};

struct platform {
  std::vector<gpu_agent> gpus;
  bool gpus_reach_all_host_memory;
};

// Throws if there is no GPU.
platform discover();

}  // namespace tandem::detail::hsa
