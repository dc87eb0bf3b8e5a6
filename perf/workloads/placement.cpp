#include "workloads/placement.hpp"

#include "harness/sampling.hpp"

#include <algorithm>
#include <span>

namespace bench::placement {
namespace {

// In seconds. Waking the threads and launching the workers are about 1% of a short pass. Where the sides are to share
// the work, a pass must also dwarf the last task on the slower one.
constexpr double short_pass = 6e-3, shared_pass = 24e-3, long_pass = 50e-3;

// How many times slower than the other a side may be to count as close, and must be to be timed only briefly.
constexpr double close = 2, hopeless = 3;

// The first third of these turns is the warm-up.
constexpr plan turns{.warm_ups = 0, .least = 6, .most = 45, .seconds = 0.4};

// The first of ever larger passes that fills this side and takes long enough to time.
pass probe(const setting& given, const point& work, policy side) {
  const std::size_t most = given.size(work.fixed_tasks != 0 ? work.fixed_tasks : most_tasks, 64);
  const std::size_t fewest = std::min(most, work.chained ? 2 : 4 * std::size_t{given.threads});
  const std::size_t full = work.chained || side == policy::on_cpu ? fewest : work.fills_gpu;
  const auto is_enough = [&](const pass& last) {
    return last.tasks == most || last.seconds >= (last.tasks < full ? long_pass : short_pass);
  };
  for (std::size_t tasks = fewest;;) {
    pass last = work.run(side, tasks);
    if (is_enough(last) && last.seconds < 2 * long_pass) {
      last.seconds = std::min(last.seconds, work.run(side, tasks).seconds);  // the first may have met a hiccup
    }
    if (is_enough(last)) return last;
    const auto long_enough = 1 + static_cast<std::size_t>(1.25 * short_pass / last.seconds_each());
    tasks = std::min({std::max(long_enough, full), 16 * tasks, most});
  }
}

// A side that cannot win gets only the tasks that fill it, a few times. The probe is one of them.
std::vector<double> time_briefly(const point& work, policy side, const pass& probed) {
  std::vector<double> values{probed.seconds_each() * micro};
  for (double spent = probed.seconds; values.size() < 3 && spent < long_pass / 2; spent += probed.seconds) {
    values.push_back(work.run(side, probed.tasks).seconds_each() * micro);
  }
  return values;
}

std::size_t tasks_in_pass(const setting& given, const point& work, const pass& better, const pass& worse) {
  if (work.fixed_tasks != 0 && !given.quick) return work.fixed_tasks;
  const bool to_share = !work.chained && worse.seconds_each() <= close * better.seconds_each();
  if (!to_share || given.quick) return better.tasks;
  return std::clamp(static_cast<std::size_t>(shared_pass / better.seconds_each()), better.tasks, most_tasks);
}

template <class T>
std::span<const T> after_warm_up(const std::vector<T>& values) {
  return std::span(values).subspan(values.size() / 3);
}

figure steady(const std::vector<double>& values, const std::string& variant) {
  const std::span<const double> kept = after_warm_up(values);
  return samples({kept.begin(), kept.end()}).median(variant);
}

figure describe_anywhere(const std::vector<double>& values, const std::vector<pass>& passes,
                         const std::string& variant) {
  figure found = steady(values, variant);
  const auto tasks = static_cast<double>(passes.front().tasks);
  const std::span<const pass> kept = after_warm_up(passes);
  double on_gpu = 0;
  for (const pass& each : kept) on_gpu += static_cast<double>(each.gpu_tasks);
  double extra_seconds = 0;
  for (const pass& each : std::span(passes).first(passes.size() - kept.size())) {
    extra_seconds += each.seconds - tasks * found.value / micro;
  }
  found.details = {{"tasks", tasks},
                   {"gpu_share", on_gpu / (tasks * static_cast<double>(kept.size()))},
                   {"warm_up_ms", extra_seconds * milli}};
  return found;
}

}  // namespace

std::string name_of(policy side) { return side == policy::on_cpu ? "all-cpu" : "all-gpu"; }

double gpu_slowness(const setting& given, const point& work) {
  const pass on_cores = probe(given, work, policy::on_cpu);
  return probe(given, work, policy::on_gpu).seconds_each() / on_cores.seconds_each();
}

figures compare_policies(const setting& given, const std::string& variant, const point& work) {
  policy winner = policy::on_cpu, loser = policy::on_gpu;
  pass better = probe(given, work, winner), worse = probe(given, work, loser);
  if (worse.seconds_each() < better.seconds_each()) {
    std::swap(winner, loser);
    std::swap(better, worse);
  }
  const bool one_sided = worse.seconds_each() > hopeless * better.seconds_each();
  const std::size_t tasks = tasks_in_pass(given, work, better, worse);

  // Otherwise a policy would find its side awake or asleep by whose turn came before.
  const auto awake = [&](policy where) {
    work.run(where, (tasks + 7) / 8);
    return work.run(where, tasks);
  };
  std::vector<pass> passes;
  std::vector<std::function<double()>> runs{
      [&] { return passes.emplace_back(awake(policy::anywhere)).seconds_each() * micro; },
      [&] { return awake(winner).seconds_each() * micro; }};
  if (!one_sided) {
    runs.emplace_back([&] {
      const double value = awake(loser).seconds_each() * micro;
      work.run(winner, tasks);  // or `anywhere` alone would find the caches as the other side leaves them
      return value;
    });
  }
  const std::vector<std::vector<double>> values = take_turns(given, runs, turns);

  figure ours = describe_anywhere(values[0], passes, variant);
  const figure first = of_rival(name_of(winner), steady(values[1], variant));
  figure second = of_rival(name_of(loser), steady(one_sided ? time_briefly(work, loser, worse) : values[2], variant));
  if (one_sided) second.details["tasks"] = static_cast<double>(worse.tasks);
  if ((!work.chained || work.splits) &&
      std::max(first.value, second.value) <= close * std::min(first.value, second.value)) {
    ours.details["share_of_sum"] = 1 / ours.value / (1 / first.value + 1 / second.value);
  }
  return winner == policy::on_cpu ? figures{ours, first, second} : figures{ours, second, first};
}

}  // namespace bench::placement
