#include "workloads/stencil.hpp"
#include "workloads/submit.hpp"
#include "workloads/wavefront.hpp"

namespace bench {
namespace {

// One thread makes the tasks, and all run them until none is left.
template <class Fn>
double run_tasks(const setting& given, Fn make_tasks) {
  return seconds_of([&] {
#pragma omp parallel num_threads(given.threads)
#pragma omp single
    make_tasks();
  });
}

void add_one(tally* count) {
#pragma omp task firstprivate(count)
  ++count->runs;
}

void compute(const wavefront::value* above, const wavefront::value* left, wavefront::value* result) {
#pragma omp task firstprivate(above, left, result) depend(in : *above, *left) depend(out : *result)
  *result = wavefront::next(*above, *left);
}

// Dependences match by address, so each input is named. At an edge there are fewer than three, and one is named twice.
void compute(stencil_task work, const cell* from, cell* to) {
  [[maybe_unused]] const std::uint32_t last = work.inputs() - 1;
#pragma omp task firstprivate(work, from, to) depend(in : from[0], from[last / 2], from[last]) depend(out : *to)
  work.run(from, *to);
}

figures submit(const setting& given) {
  return time_submit(given, [&](std::span<tally> tallies) {
    run_tasks(given, [&] {
      for (tally& each : tallies) add_one(&each);
    });
  });
}

figures wavefront_tasks(const setting& given) {
  return time_wavefront(given, [&](wavefront& grid) {
    return run_tasks(given, [&] {
      grid.for_each_cell(
          [&](std::size_t y, std::size_t x) { compute(&grid.at(y - 1, x), &grid.at(y, x - 1), &grid.at(y, x)); });
    });
  });
}

figures stencil_tasks(const setting& given) {
  const stencil shape(given, given.threads);
  return time_cpu_stencil(given, shape, [&](std::span<cell> grid) {
    return run_tasks(given, [&] {
      shape.for_each_task([&](stencil_task task) { compute(task, &grid[task.first_input()], &grid[task.output()]); });
    });
  });
}

const enrolment openmp("openmp", {{"wavefront", wavefront_tasks}, {"submit", submit}, {"cpu_metg", stencil_tasks}});

}  // namespace
}  // namespace bench
