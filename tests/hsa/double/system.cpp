// The test double's start-up, agents and pools.
#include "double.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

using namespace hsa_double;

namespace {

std::mutex state_mutex;
unsigned references = 0;
pid_t started_in = 0;
hsa_amd_system_event_callback_t event_handler = nullptr;
void* event_handler_data = nullptr;

std::uint64_t handle_of(hsa_agent_t owner, std::uint64_t part) { return owner.handle << 8 | part; }
std::uint64_t handle_of(hsa_agent_t owner, pool kind) { return handle_of(owner, static_cast<std::uint64_t>(kind)); }
bool is_gpu(hsa_agent_t agent) { return agent.handle != cpu.handle && agent.handle != second_cpu.handle; }

std::uint32_t flags_of(pool kind) {
  constexpr std::uint32_t fine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  if (kind == pool::kernarg) return fine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  return kind == pool::host_fine ? fine : std::uint32_t{HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED};
}

template <class Handle, class Item>
hsa_status_t visit(std::initializer_list<Item> items, hsa_status_t (*callback)(Handle, void*), void* data) {
  enter().unlock();
  for (const Item item : items) {
    if (const hsa_status_t status = callback({static_cast<std::uint64_t>(item)}, data)) return status;
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace

void hsa_double::require(bool holds, std::string_view rule) {
  if (holds) return;
  std::fprintf(stderr, "HSA rule broken: %.*s\n", static_cast<int>(rule.size()), rule.data());
  _exit(70);
}

bool hsa_double::has_quirk(std::string_view quirk) {
  static const char* const quirks = std::getenv("HSA_DOUBLE");
  return quirks != nullptr && std::string_view(quirks).find(quirk) != std::string_view::npos;
}

std::vector<std::string> hsa_double::isas_of(hsa_agent_t agent) {
  if (has_quirk("gfx803") || agent.handle == old_gpu.handle) return {"gfx803"};
  if (has_quirk("gfx1151")) return {"gfx1151", "gfx11-generic"};
  const std::string processor = HSA_DOUBLE_PROCESSOR;
  return {processor.starts_with("gfx9") ? processor + ":sramecc+:xnack-" : processor};
}

std::unique_lock<std::mutex> hsa_double::enter() {
  require(started_in == 0 || started_in == getpid(), "nothing works after fork");
  std::unique_lock lock(state_mutex);
  require(references != 0, "hsa_init comes first");
  return lock;
}

bool hsa_double::raise_memory_fault(std::uint64_t address) {
  hsa_amd_event_t event{};
  event.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT;
  event.memory_fault = {gpu, address, HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT};
  return event_handler != nullptr && event_handler(&event, event_handler_data) == HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_init() {
  if (has_quirk("no_driver")) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  const std::lock_guard lock(state_mutex);
  if (references++ == 0) started_in = getpid();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down() {
  const auto lock = enter();
  --references;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_status_string(hsa_status_t status, const char** text) {
  if (status == HSA_STATUS_ERROR_OUT_OF_RESOURCES) return answer(text, +"HSA_STATUS_ERROR_OUT_OF_RESOURCES");
  if (status == HSA_STATUS_ERROR_EXCEPTION) return answer(text, +"HSA_STATUS_ERROR_EXCEPTION");
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void* value) {
  const auto lock = enter();
  if (attribute != HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return answer(value, has_quirk("apu"));
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t callback, void* data) {
  const auto lock = enter();
  event_handler = callback;
  event_handler_data = data;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void*), void* data) {
  if (has_quirk("two_nodes"))
    return visit({cpu.handle, second_cpu.handle, old_gpu.handle, gpu.handle, second_gpu.handle}, callback, data);
  return has_quirk("no_gpu") ? visit({cpu.handle}, callback, data) : visit({gpu.handle, cpu.handle}, callback, data);
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  const auto lock = enter();
  using name = std::array<char, 64>;
  const bool is_second = agent.handle == second_gpu.handle;
  switch (static_cast<int>(attribute)) {
    case HSA_AGENT_INFO_DEVICE: return answer(value, is_gpu(agent) ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
    case HSA_AGENT_INFO_PROFILE: return answer(value, HSA_PROFILE_BASE);
    case HSA_AGENT_INFO_WAVEFRONT_SIZE: return answer(value, std::uint32_t{64});
    case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: return answer(value, largest_group);
    case HSA_AGENT_INFO_QUEUE_MIN_SIZE: return answer(value, smallest_queue);
    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: return answer(value, std::uint32_t{3});
    case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: return answer(value, std::uint32_t{1});
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
      return answer(value, is_second ? name{"Second HSA test double"} : name{"HSA test double"});
    case 0xA016: return answer(value, std::uint64_t{1'000'000'000});  // timestamp frequency
    case 0xA113:
      return answer(value, is_second ? second_cpu : cpu);  // nearest CPU
    // Memory properties: the APU's constant, which is 1, is the number of its bit.
    case 0xA114:
      return answer(value,
                    std::array<std::uint8_t, 8>{is_gpu(agent) && has_quirk("apu") ? std::uint8_t{2} : std::uint8_t{0}});
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent, hsa_status_t (*callback)(hsa_isa_t, void*), void* data) {
  if (isas_of(agent).size() == 1) return visit({handle_of(agent, 0)}, callback, data);
  return visit({handle_of(agent, 0), handle_of(agent, 1)}, callback, data);
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void* value) {
  const auto lock = enter();
  const std::string name = "amdgcn-amd-amdhsa--" + isas_of({isa.handle >> 8}).at(isa.handle & 0xff);
  if (attribute == HSA_ISA_INFO_NAME_LENGTH) return answer(value, static_cast<std::uint32_t>(name.size() + 1));
  if (attribute != HSA_ISA_INFO_NAME) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  std::memcpy(value, name.c_str(), name.size() + 1);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent,
                                                hsa_status_t (*callback)(hsa_amd_memory_pool_t, void*), void* data) {
  const auto own = [&](pool kind) { return handle_of(agent, kind); };
  if (is_gpu(agent)) return visit({own(pool::group), own(pool::device)}, callback, data);
  return visit({own(pool::host_coarse), own(pool::kernarg), own(pool::host_fine)}, callback, data);
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t handle, hsa_amd_memory_pool_info_t attribute,
                                          void* value) {
  const auto lock = enter();
  const pool kind = kind_of(handle);
  switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
      return answer(value, kind == pool::group ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: return answer(value, kind != pool::group);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
      require(kind != pool::group, "only a pool in the global segment has flags");
      return answer(value, flags_of(kind));
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}
