// Task Bench's one-dimensional stencil (Slaughter et al., SC 2020), and the search for its METG(50%): the smallest
// granularity, wall time x workers / tasks, at which a system still does its work at half the peak rate.
#pragma once

#include "harness/sampling.hpp"

#include <tandem/config.hpp>

#include <cstdint>
#include <span>

namespace bench {

// What one task writes. The amount of work travels with the data, so one recorded graph serves every granularity.
struct alignas(64) cell {
  std::uint32_t step = 0;
  std::uint32_t point = 0;
  std::uint32_t rounds = 0;
  std::uint32_t spoiled = 0;
};

inline constexpr unsigned stencil_lanes = 64;

// On a GPU a worker is one team or thread block, and this many fit an H100's multiprocessors one each.
inline constexpr std::uint32_t gpu_stencil_width = 128;

struct stencil_task {
  std::uint32_t step;
  std::uint32_t point;
  std::uint32_t width;

  TANDEM_FN std::uint32_t first_needed() const { return point == 0 ? 0 : point - 1; }
  TANDEM_FN std::uint32_t inputs() const { return (point + 1 == width ? width : point + 2) - first_needed(); }
  TANDEM_FN std::size_t first_input() const { return std::size_t{step - 1} * width + first_needed(); }
  TANDEM_FN std::size_t output() const { return std::size_t{step} * width + point; }

  // The whole task on a core. Not inline, so that every system runs the same machine code.
  void run(const cell* from, cell& to) const;
  void run(std::span<cell> grid) const { run(&grid[first_input()], grid[output()]); }

  // One of the task's 64 doubles on one GPU thread.
  TANDEM_FN void run_lane(unsigned lane, const cell* from, cell& to) const {
    const std::uint32_t rounds = from->rounds;
    const bool in_order = lane != 0 || follows(from);
    double x = start_of(lane);
    for (std::uint32_t round = 0; round < rounds; ++round) x = x * x + x;
    if (!in_order || x >= 0) to.spoiled = 1;
    if (lane == 0) sign(to, rounds);
  }

  // From here x rises towards zero without reaching it, which no compiler can know.
  TANDEM_FN static double start_of(unsigned lane) { return -0.25 - lane / 256.0; }

  TANDEM_FN bool follows(const cell* from) const {
    std::uint32_t differences = 0;
    for (std::uint32_t i = 0; i < inputs(); ++i) {
      differences |= (from[i].step ^ (step - 1)) | (from[i].point ^ (first_needed() + i));
    }
    return differences == 0;
  }

  TANDEM_FN void sign(cell& to, std::uint32_t rounds) const {
    to.step = step;
    to.point = point;
    to.rounds = rounds;
  }
};

// Step 0 of the grid is given, and tasks write steps 1 to `steps`.
struct stencil {
  std::uint32_t width;
  std::uint32_t steps;

  stencil(const setting& given, std::uint32_t workers, std::uint32_t full_steps = 1000)
      : width(workers), steps(given.quick ? 10 : full_steps) {}

  std::size_t cells() const { return std::size_t{steps + 1} * width; }
  void prepare(std::span<cell> grid, std::uint32_t rounds) const;
  void check(std::span<const cell> grid) const;

  template <class Fn>
  void for_each_task(Fn fn) const {
    for (std::uint32_t step = 1; step <= steps; ++step) {
      for (std::uint32_t point = 0; point < width; ++point) fn(stencil_task{step, point, width});
    }
  }
};

// `run(rounds)` returns the seconds that the whole stencil took.
figures find_metg(const setting& given, const stencil& shape, const std::function<double(std::uint32_t)>& run);

// `run(grid)` returns the seconds that it took to build and run its tasks, which leaves out destroying a graph.
figures time_cpu_stencil(const setting& given, const stencil& shape, const std::function<double(std::span<cell>)>& run);

// `run()` runs the tasks on the device's copy of a mirrored grid and waits for them.
template <class Grid, class Run>
double run_gpu_stencil(const stencil& shape, Grid& grid, std::uint32_t rounds, Run& run) {
  shape.prepare(grid.host(), rounds);
  grid.upload();
  const double seconds = seconds_of(run);
  shape.check(grid.download());
  return seconds;
}

template <class Grid, class Run>
figures time_gpu_stencil(const setting& given, const stencil& shape, Grid& grid, Run run) {
  return find_metg(given, shape, [&](std::uint32_t rounds) { return run_gpu_stencil(shape, grid, rounds, run); });
}

}  // namespace bench
