// Properties that distances have on any machine.
#include "runtime/topology.hpp"

#include "support/cpus.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <climits>
#include <vector>

namespace topology = tandem::detail::topology;
using topology::distance;

namespace {

std::vector<int> some_allowed_cpus() {
  const std::set<int> all = test::allowed_cpus();
  return {all.begin(), std::ranges::next(all.begin(), 64, all.end())};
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
