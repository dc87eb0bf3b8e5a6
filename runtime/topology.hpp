// How near to each other two CPUs are, and which cores threads have to themselves.
#pragma once

#include "runtime/cpu_budget.hpp"

#include <pthread.h>

#include <memory>
#include <string>
#include <vector>

struct hwloc_topology;

namespace tandem::detail::topology {

// 0: they share a level-2 cache. 1: a level-3 cache. 2: a package. 3: nothing.
inline constexpr unsigned distances = 4;

// Asks hwloc, once in the life of the process. That takes milliseconds, so call it off the path of any task.
void discover();

// Such as "16 x Intel(R) Xeon(R) Platinum 8581C". Calls discover().
std::string processors();

// Until discover() has returned, every CPU is at distance 0 from every other.
unsigned distance(int cpu, int other_cpu);

using machine = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)>;

// One of the budget's CPUs that no other of these in the process has, and if possible the rest of its core too.
class own_core {
 public:
  // Throws if there is none left.
  explicit own_core(const cpu_budget&);
  own_core(const own_core&) = delete;
  own_core& operator=(const own_core&) = delete;
  ~own_core();

  // The core's hardware threads.
  std::span<const unsigned> cpus() const { return cpus_; }
  void pin(pthread_t) const;

 private:
  const machine machine_;
  unsigned cpu_ = 0;
  std::vector<unsigned> cpus_;
};

}  // namespace tandem::detail::topology
