#include "runtime/topology.hpp"

#include "runtime/sync.hpp"

#include <hwloc.h>

#include <array>
#include <memory>
#include <mutex>

namespace tandem::detail::topology {
namespace {

constexpr std::array levels{HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_PACKAGE};
static_assert(levels.size() + 1 == distances);

constexpr unsigned max_cpus = 8192;

// For each CPU and level, a number that the CPUs under one object have in common; 0 where there is no such object.
std::array<std::array<std::uint16_t, levels.size()>, max_cpus> groups;
std::atomic<bool> known{false};
std::array<char, 128> description;

void load() {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) return;
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine, &hwloc_topology_destroy);
  // Otherwise the x86 component moves this thread to every CPU in turn, the ones outside the mask included.
  hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(machine) != 0) return;

  for (hwloc_obj_t cpu = nullptr; (cpu = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_PU, cpu)) != nullptr;) {
    for (std::size_t level = 0; level < levels.size() && cpu->os_index < max_cpus; ++level) {
      const hwloc_obj* const group = hwloc_get_ancestor_obj_by_type(machine, levels[level], cpu);
      groups[cpu->os_index][level] = static_cast<std::uint16_t>(group == nullptr ? 0 : group->logical_index + 1);
    }
  }
  hwloc_obj* const package = hwloc_get_obj_by_type(machine, HWLOC_OBJ_PACKAGE, 0);
  const char* const model = package != nullptr ? hwloc_obj_get_info_by_name(package, "CPUModel") : nullptr;
  std::snprintf(description.data(), description.size(), "%d x %s", hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_PU),
                model != nullptr ? model : "an unnamed processor");
  known.store(true, release);  // pairs with the acquire in distance()
}

}  // namespace

void discover() {
  static std::once_flag once;
  std::call_once(once, load);
}

std::string processors() {
  discover();
  return description.data();
}

unsigned distance(int cpu, int other_cpu) {
  const auto a = static_cast<unsigned>(cpu);
  const auto b = static_cast<unsigned>(other_cpu);
  if (!known.load(acquire) || a >= max_cpus || b >= max_cpus) return 0;
  unsigned level = 0;
  while (level < levels.size() && (groups[a][level] == 0 || groups[a][level] != groups[b][level])) ++level;
  return level;
}

}  // namespace tandem::detail::topology
