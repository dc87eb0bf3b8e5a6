// How near to each other two CPUs are.
#pragma once

#include <string>

namespace tandem::detail::topology {

// 0: they share a level-2 cache. 1: a level-3 cache. 2: a package. 3: nothing.
inline constexpr unsigned distances = 4;

// Asks hwloc, once in the life of the process. That takes milliseconds, so call it off the path of any task.
void discover();

// Such as "16 x Intel(R) Xeon(R) Platinum 8581C". Calls discover().
std::string processors();

// Until discover() has returned, every CPU is at distance 0 from every other.
unsigned distance(int cpu, int other_cpu);

}  // namespace tandem::detail::topology
