// The test double's memory: what is allocated or locked, and whether the GPU may reach it.
#include "double.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <span>

using namespace hsa_double;

namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t largest_allocation = std::size_t{1} << 32;

struct block {
  std::size_t bytes;
  pool source;
  bool gpu_allowed;
  bool locked;
};

std::map<const char*, block> blocks;

auto block_at(const void* start) { return blocks.find(static_cast<const char*>(start)); }

bool names_gpu(std::span<const hsa_agent_t> agents) {
  return std::ranges::any_of(agents, [](hsa_agent_t each) { return each.handle == gpu.handle; });
}

void forget(const void* start, bool locked) {
  const auto found = block_at(start);
  require(found != blocks.end() && found->second.locked == locked,
          "only what was allocated is freed, and what was locked unlocked");
  require(!is_in_use(start, found->second.bytes), "the workers stop before their memory is freed");
  blocks.erase(found);
}

}  // namespace

pool hsa_double::pool_reaching(const void* data, std::size_t bytes) {
  const auto* const begin = static_cast<const char*>(data);
  if (auto found = blocks.upper_bound(begin); found != blocks.begin()) {
    const auto& [start, around] = *--found;
    if (begin + bytes <= start + around.bytes) return around.gpu_allowed ? around.source : pool::none;
  }
  return has_quirk("apu") ? pool::host_fine : pool::none;
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t from, std::size_t bytes, std::uint32_t, void** data) {
  const auto lock = enter();
  const auto source = static_cast<pool>(from.handle);
  require(source != pool::group && bytes != 0, "an allocation has a size, and a pool that allows it");
  if (bytes > largest_allocation) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *data = std::aligned_alloc(page, (bytes + page - 1) / page * page);
  if (*data == nullptr) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  std::memset(*data, 0xa5, bytes);  // nothing promises zeroes
  blocks[static_cast<const char*>(*data)] = {bytes, source, source == pool::device, false};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_free(void* data) {
  const auto lock = enter();
  forget(data, false);
  std::free(data);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_agents_allow_access(std::uint32_t count, const hsa_agent_t* agents, const std::uint32_t*,
                                         const void* data) {
  const auto lock = enter();
  const auto found = block_at(data);
  require(found != blocks.end() && !found->second.locked, "access is allowed only to memory from a pool");
  found->second.gpu_allowed = names_gpu({agents, count});  // the list replaces the one before
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_lock_to_pool(void* data, std::size_t bytes, hsa_agent_t* agents, int count,
                                         hsa_amd_memory_pool_t like, std::uint32_t, void** seen_at) {
  const auto lock = enter();
  const bool moves = has_quirk("moves_locked");
  const bool allowed = !moves && names_gpu({agents, static_cast<std::size_t>(count)});
  const block locked{bytes, static_cast<pool>(like.handle), allowed, true};
  require(blocks.emplace(static_cast<const char*>(data), locked).second, "memory is locked once");
  *seen_at = static_cast<char*>(data) + (moves ? largest_allocation : 0);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_unlock(void* data) {
  const auto lock = enter();
  forget(data, true);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_fill(void* data, std::uint32_t value, std::size_t words) {
  const auto lock = enter();
  require(pool_reaching(data, words * sizeof value) != pool::none, "a fill stays inside an allocation");
  std::fill_n(static_cast<std::uint32_t*>(data), words, value);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_memory_copy(void* to, const void* from, std::size_t bytes) {
  const auto lock = enter();
  std::memmove(to, from, bytes);
  return HSA_STATUS_SUCCESS;
}
