#pragma once

#include <sched.h>

#include <set>

namespace test {

// Those that the calling thread may run on.
inline std::set<int> allowed_cpus() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  std::set<int> all;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) all.insert(cpu);
  }
  return all;
}

}  // namespace test
