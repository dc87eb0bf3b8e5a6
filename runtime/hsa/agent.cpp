#include "runtime/hsa/agent.hpp"

#include "runtime/hsa/registry.hpp"

#include <fmt/format.h>
#include <tandem/error.hpp>

#include <array>

namespace tandem::detail::hsa {
namespace {

// Attributes that the headers of ROCr 5 lack, and that its library refuses.
constexpr int timestamp_frequency = 0xA016;        // HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY
constexpr int nearest_cpu = 0xA113;                // HSA_AMD_AGENT_INFO_NEAREST_CPU
constexpr int memory_properties = 0xA114;          // HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES
constexpr std::uint64_t property_is_apu = 1 << 1;  // HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU is the number of a bit
constexpr std::uint64_t usual_ticks_per_second = 100'000'000;  // a wrong guess only stretches or shortens leases

using name_buffer = std::array<char, 64>;

template <class Item, class Iterate, class... Owner>
std::vector<Item> list(Iterate iterate, Owner... owner) {
  std::vector<Item> items;
  const auto append = [](Item item, void* to) {
    static_cast<std::vector<Item>*>(to)->push_back(item);
    return HSA_STATUS_SUCCESS;
  };
  check(iterate(owner..., append, &items), "list the machine's agents and their properties");
  return items;
}

template <class T>
std::optional<T> ask_if_known(hsa_agent_t agent, int attribute) {
  T value{};
  if (api().agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value) != HSA_STATUS_SUCCESS) return {};
  return value;
}

template <class T>
T ask(hsa_agent_t agent, int attribute) {
  T value{};
  check(api().agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value), "describe an agent");
  return value;
}

template <class T>
T ask(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute) {
  T value{};
  check(api().amd_memory_pool_get_info(pool, attribute, &value), "describe a memory pool");
  return value;
}

// The order of an agent's pools means nothing, so they are told apart by their flags.
std::optional<hsa_amd_memory_pool_t> find_pool(hsa_agent_t owner, std::uint32_t wanted, std::uint32_t unwanted = 0) {
  for (const auto pool : list<hsa_amd_memory_pool_t>(api().amd_agent_iterate_memory_pools, owner)) {
    if (ask<hsa_amd_segment_t>(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) != HSA_AMD_SEGMENT_GLOBAL) continue;
    if (!ask<bool>(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)) continue;
    const auto flags = ask<std::uint32_t>(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
    if ((flags & wanted) == wanted && (flags & unwanted) == 0) return pool;
  }
  return std::nullopt;
}

std::vector<std::string> isas_of(hsa_agent_t agent) {
  std::vector<std::string> names;
  for (const hsa_isa_t isa : list<hsa_isa_t>(api().agent_iterate_isas, agent)) {
    std::uint32_t length = 0;
    check(api().isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, &length), "name the GPU's instruction set");
    std::vector<char> name(length + 1);
    check(api().isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.data()), "name the GPU's instruction set");
    names.emplace_back(target_in(name.data()));
  }
  return names;
}

struct host_pools {
  hsa_amd_memory_pool_t shared, kernarg;
};

// A NUMA node may have no memory at all, and then another serves.
host_pools host_pools_near(hsa_agent_t gpu, std::vector<hsa_agent_t> agents) {
  constexpr std::uint32_t fine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  constexpr std::uint32_t kernarg = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  if (const auto nearest = ask_if_known<hsa_agent_t>(gpu, nearest_cpu)) agents.insert(agents.begin(), *nearest);
  for (const hsa_agent_t agent : agents) {
    if (ask<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE) != HSA_DEVICE_TYPE_CPU) continue;
    // The kernarg pool is fine-grained too, but uncached, so it comes second.
    if (const auto kernarg_pool = find_pool(agent, kernarg | fine))
      return {find_pool(agent, fine, kernarg).value_or(*kernarg_pool), *kernarg_pool};
  }
  throw error("HSA offers no fine-grained host memory, which tasks need to share data with a GPU; update ROCr");
}

gpu_agent describe_gpu(hsa_agent_t agent, host_pools host) {
  const std::string product = ask<name_buffer>(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME).data();
  const std::uint64_t ticks_per_second = ask_if_known<std::uint64_t>(agent, timestamp_frequency).value_or(0);
  return {.handle = agent,
          .product = product.empty() ? "AMD GPU" : product,
          .isas = isas_of(agent),
          .is_apu = (ask_if_known<std::uint64_t>(agent, memory_properties).value_or(0) & property_is_apu) != 0,
          .profile = ask<hsa_profile_t>(agent, HSA_AGENT_INFO_PROFILE),
          .compute_units = ask<std::uint32_t>(agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
          .waves_in_unit = ask<std::uint32_t>(agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU),
          .largest_group = ask<std::uint32_t>(agent, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE),
          .wave_size = ask<std::uint32_t>(agent, HSA_AGENT_INFO_WAVEFRONT_SIZE),
          .smallest_queue = ask<std::uint32_t>(agent, HSA_AGENT_INFO_QUEUE_MIN_SIZE),
          .ticks_per_second = ticks_per_second != 0 ? ticks_per_second : usual_ticks_per_second,
          .own_pool = find_pool(agent, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED).value_or(host.shared),
          .shared_pool = host.shared,
          .kernarg_pool = host.kernarg};
}

}  // namespace

unsigned gpu_agent::groups_at_once(unsigned threads, std::uint32_t group_bytes) const {
  constexpr std::uint32_t unit_bytes = 65536;  // of group memory; gfx950 has more
  const unsigned waves = (threads + wave_size - 1) / wave_size;
  return compute_units * std::max(std::min(waves_in_unit / waves, unit_bytes / group_bytes), 1U);
}

platform discover() {
  require_same_process();
  platform found{};
  const auto agents = list<hsa_agent_t>(api().iterate_agents);
  for (const hsa_agent_t agent : agents) {
    if (ask<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE) != HSA_DEVICE_TYPE_GPU) continue;
    found.gpus.push_back(describe_gpu(agent, host_pools_near(agent, agents)));
  }
  if (found.gpus.empty()) {
    throw error("HSA started but found no GPU; look at ROCR_VISIBLE_DEVICES, and at the permissions of /dev/dri");
  }
  check(api().system_get_info(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT, &found.gpus_reach_all_host_memory),
        "tell what memory the GPU reaches");
  return found;
}

}  // namespace tandem::detail::hsa
