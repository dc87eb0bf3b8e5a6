// The placement row: the same tasks on the cores, on the GPU and anywhere. This half decides how much to time.
#pragma once

#include "harness/bench.hpp"

#include <cstdint>

namespace bench::placement {

enum class policy : std::uint8_t { on_cpu, on_gpu, anywhere };

// Half the tasks that may be pending, so that the submitter never has to wait.
inline constexpr std::size_t most_tasks = 32768;

struct pass {
  std::size_t tasks;
  double seconds;
  std::uint64_t gpu_tasks;

  double seconds_each() const { return seconds / static_cast<double>(tasks); }
};

// Tasks of one kind and size, in a runtime that has learnt nothing yet.
struct point {
  bool chained;           // so that the sides cannot share them
  std::size_t fills_gpu;  // with more independent tasks than this, the GPU's time grows in proportion
  std::function<pass(policy, std::size_t tasks)> run;  // submits them, waits, and checks their effect
  std::size_t fixed_tasks = 0;                         // in a pass, or 0 for as many as it takes to time one
  bool splits = false;                                 // the sides can share each task, though they are chained
};

// Of a side, as a figure's rival.
std::string name_of(policy side);

// Roughly, the GPU's time for a task over that of the cores.
double gpu_slowness(const setting& given, const point& work);

// Figures for `anywhere` and for both sides.
figures compare_policies(const setting& given, const std::string& variant, const point& work);

}  // namespace bench::placement
