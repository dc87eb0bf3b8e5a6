// Properties that distances have on any machine.
#include "runtime/topology.hpp"

#include <doctest/doctest.h>
#include <sched.h>

#include <algorithm>
#include <climits>
#include <vector>

namespace topology = tandem::detail::topology;
using topology::distance;

namespace {

std::vector<int> some_allowed_cpus() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE && cpus.size() < 64; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

}  // namespace

TEST_CASE("distances are symmetric and nest like a tree, and no CPU is nearer than oneself") {
  const std::vector<int> cpus = some_allowed_cpus();
  topology::discover();
  CHECK(some_allowed_cpus() == cpus);
  for (const int a : cpus) {
    for (const int b : cpus) {
      REQUIRE(distance(a, b) < topology::distances);
      REQUIRE(distance(a, b) == distance(b, a));
      REQUIRE(distance(a, a) <= distance(a, b));
      for (const int c : cpus) REQUIRE(distance(a, c) <= std::max(distance(a, b), distance(b, c)));
    }
  }
}

TEST_CASE("a CPU that does not exist, or is not known, still has a distance") {
  topology::discover();
  for (const int absent : {-1, 8191, 8192, INT_MAX}) {
    CHECK(distance(absent, 0) < topology::distances);
    CHECK(distance(0, absent) < topology::distances);
  }
}
