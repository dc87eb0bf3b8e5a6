// The --place option, and the report of what came of it.
#pragma once

#include <tandem/tandem.hpp>

#include <cinttypes>
#include <cstdio>
#include <string_view>

namespace example {

// Calls fn(policy) with the policy that `place` names.
template <class Fn>
auto with_policy(std::string_view place, Fn fn) {
  if (place == "cpu") return fn(tandem::on_cpu);
  if (place == "gpu") return fn(tandem::on_gpu);
  return fn(tandem::anywhere);
}

inline void print_placement(tandem::runtime& rt) {
  const tandem::statistics stats = rt.stats();
  std::printf("Tasks: %" PRIu64 " on the CPU, ", stats.cpu_tasks);
  if (stats.gpu_tasks == 0) {
    std::puts("none on a GPU");
  } else {
    std::printf("%" PRIu64 " on %s\n", stats.gpu_tasks, rt.wait_for_devices().at(0).c_str());
  }
}

}  // namespace example
