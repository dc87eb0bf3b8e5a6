#include "workloads/stencil.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <barrier>
#include <cmath>
#include <thread>

namespace bench {
namespace {

struct point_on_curve {
  double rounds;
  double granularity;  // in seconds
  double efficiency;
};

class metg_search {
 public:
  metg_search(const setting& given, const stencil& shape, const std::function<double(std::uint32_t)>& run)
      : round_seconds_(given.peak_round_ns / nano), steps_(shape.steps), run_(run) {}

  double once() const {
    const point_on_curve empty = measure(1);
    // No task that does less than half an empty one's time of work can be efficient, so the search starts near there.
    point_on_curve below = empty;
    point_on_curve above = measure(0.4 * empty.granularity / round_seconds_);
    while (above.efficiency < 0.5) {
      if (above.granularity > std::max(4 * empty.granularity, longest_run_seconds / steps_)) {
        throw unavailable(fmt::format("only {:.0f}% of the peak rate at a granularity of {:.0f} us",
                                      100 * above.efficiency, above.granularity * micro));
      }
      below = above;
      above = measure(above.rounds * 1.4);
    }
    const double between = (0.5 - below.efficiency) / (above.efficiency - below.efficiency);
    return std::lerp(below.granularity, above.granularity, between);
  }

 private:
  // A system that is inefficient even in a run this long lacks parallelism, and larger tasks will not help it.
  static constexpr double longest_run_seconds = 0.25;

  point_on_curve measure(double wanted_rounds) const {
    const double rounds = std::ceil(wanted_rounds);
    const double granularity = run_(static_cast<std::uint32_t>(rounds)) / steps_;
    return {rounds, granularity, rounds * round_seconds_ / granularity};
  }

  double round_seconds_;
  double steps_;
  const std::function<double(std::uint32_t)>& run_;
};

// Plain threads, all busy at once, each timing a long task.
figures cpu_peak(const setting& given) {
  const auto rounds = static_cast<std::uint32_t>(given.size(200'000, 1000));
  const auto run = [&] {
    std::vector<double> seconds(given.threads);
    std::vector<cell> results(given.threads);
    std::barrier start(given.threads);
    std::vector<std::jthread> threads;
    threads.reserve(given.threads);
    for (std::size_t i = 0; i < given.threads; ++i) {
      threads.emplace_back([&, i] {
        const cell from{.rounds = rounds};
        start.arrive_and_wait();
        seconds[i] = seconds_each(rounds, [&] { stencil_task{1, 0, 1}.run(&from, results[i]); });
      });
    }
    threads.clear();
    return samples(seconds).median().value * nano;
  };
  return {sample(given, run, {.seconds = 0.1}).least()};
}

const enrolment peak(calibration, {{"cpu_metg", cpu_peak}});

}  // namespace

[[gnu::noinline]] void stencil_task::run(const cell* from, cell& to) const {
  const bool in_order = follows(from);
  const std::uint32_t rounds = from->rounds;
  std::array<double, stencil_lanes> values{};
  for (unsigned lane = 0; lane < stencil_lanes; ++lane) values[lane] = start_of(lane);
  for (std::uint32_t round = 0; round < rounds; ++round) {
    for (double& x : values) x = x * x + x;
  }
  if (!in_order || std::ranges::any_of(values, [](double x) { return x >= 0; })) to.spoiled = 1;
  sign(to, rounds);
}

void stencil::prepare(std::span<cell> grid, std::uint32_t rounds) const {
  std::ranges::fill(grid, cell{.step = ~0U});
  for (std::uint32_t point = 0; point < width; ++point) grid[point] = {.point = point, .rounds = rounds};
}

void stencil::check(std::span<const cell> grid) const {
  for_each_task([&](stencil_task task) {
    const cell& written = grid[task.output()];
    expect(written.step == task.step && written.point == task.point, "a stencil task did not run");
    expect(written.spoiled == 0 && written.rounds == grid[0].rounds, "a stencil task ran before its inputs were ready");
  });
}

figures find_metg(const setting& given, const stencil& shape, const std::function<double(std::uint32_t)>& run) {
  if (given.peak_round_ns == 0) throw unavailable("this build cannot measure the peak rate");
  const double first_run = run(1);
  if (given.quick) return {samples({first_run * micro / shape.steps, run(8) * micro / shape.steps}).median()};
  const metg_search search(given, shape, run);
  return {sample(given, [&] { return search.once() * micro; }, {.warm_ups = 0}).median()};
}

figures time_cpu_stencil(const setting& given, const stencil& shape,
                         const std::function<double(std::span<cell>)>& run) {
  std::vector<cell> grid(shape.cells());
  return find_metg(given, shape, [&](std::uint32_t rounds) {
    shape.prepare(grid, rounds);
    const double seconds = run(grid);
    shape.check(grid);
    return seconds;
  });
}

}  // namespace bench
