// What a program might change, and roughly what that would save. docs/profiling.md explains each estimate.
#include "scheduler/costs/tuning.hpp"
#include "scheduler/profile/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace tandem::detail {
namespace {

constexpr std::size_t most_suggestions = 10;
// Advice is given only if it would save this much of the elapsed time, and more than the waking of a few threads.
constexpr double worthwhile_share = 0.05;
constexpr double worthwhile_seconds = 100e-6;
// A smaller buffer crosses the bus in a tenth of the time that a device waits for its first byte.
constexpr std::uint64_t least_bytes_worth_caching = 4096;
// A first touch of host memory from a GPU waits for one trip over the bus, about a quarter of a task's round trip.
constexpr double bus_latency_ns = tuning::round_trip_ns / 4;
// What it takes to submit a task with a view or two, as measured on a Xeon. A small task runs for less than ten of
// these.
constexpr double task_overhead_ns = 150;
// A task for a GPU is also sent and collected.
constexpr double device_task_overhead_ns = 350;
constexpr double small_task_ns = 10 * task_overhead_ns;
// Handing half of a task to another thread takes a few microseconds.
constexpr double least_worth_splitting_ns = 10'000;
constexpr std::uint64_t many_tasks = 1000;
constexpr std::uint64_t many_waits = 100;
constexpr std::uint64_t many_fetches = 10;

// fmt::group_digits draws a false warning from GCC 12 at -O3.
std::string with_commas(std::uint64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

std::string how_often(std::uint64_t count) { return count == 1 ? "once" : fmt::format("{} times", with_commas(count)); }

// Some events, added in order of their start.
class activity {
 public:
  void add(const trace_event& event) {
    ++tasks;
    work += static_cast<double>(event.lasted());
    busy += static_cast<double>(std::max(event.ended, until_) - std::max(event.begun, until_));
    until_ = std::max(event.ended, until_);
  }

  double mean() const { return work / static_cast<double>(tasks); }
  double side_by_side() const { return busy > 0 ? work / busy : 1; }

  std::uint64_t tasks = 0;
  double work = 0;  // their times summed
  double busy = 0;  // for how long any of them was running

 private:
  std::int64_t until_ = INT64_MIN;
};

class adviser {
 public:
  adviser(const trace_contents& trace, const thread_times& threads, const type_index& types, const critical_path& path,
          const profile& summary)
      : trace_(trace),
        threads_(threads),
        path_(path),
        summary_(summary),
        device_(trace.kind_of_side(1) == "sim" ? "the device" : "the GPU") {
    for (const trace_event& each : trace.events) {
      of_type_[types.of(each)].add(each);
      if (trace.labels[each.label].kind != work_kind::task) kinds_[types.of(each)] = trace.labels[each.label].kind;
      if (!each.on_cores()) on_devices_.add(each);
      if (each.on_cores()) on_cores_[{types.of(each), each.why}].add(each);
    }
  }

  std::vector<profile::suggestion> all() {
    for (const traced_buffer& each : trace_.buffers) consider_caching(each);
    for (const auto& [key, kept] : on_cores_) consider_freeing(key.first, static_cast<reason>(key.second), kept);
    for (const auto& [type, tasks] : of_type_) consider_merging(type, tasks);
    consider_saving_the_model();
    consider_crossings();
    consider_fetches();
    consider_serial_work();
    consider_the_application();
    std::ranges::sort(found_, {}, [](const auto& each) { return std::pair(-each.gain, std::string_view(each.text)); });
    found_.resize(std::min(found_.size(), most_suggestions));
    return std::move(found_);
  }

 private:
  const std::string& name_of_type(std::size_t type) const { return summary_.types[type].name; }
  bool ran_on_cores_alone(std::size_t type) const {
    return std::ranges::all_of(summary_.types[type].placements, [](const auto& each) { return each.device == "cpu"; });
  }
  bool is_copy_of_cache(std::size_t type) const {
    const auto kind = kinds_.find(type);
    return kind != kinds_.end() && kind->second == work_kind::copy && name_of_type(type).starts_with("cache to ");
  }
  void suggest(double gain, std::string text) {
    gain = std::min(gain, summary_.elapsed);
    if (gain > std::max(worthwhile_share * summary_.elapsed, worthwhile_seconds))
      found_.push_back({std::move(text), gain});
  }

  // A cache must still move every byte once, what the cores write, and what they read of the device's writing.
  void consider_caching(const traced_buffer& buffer) {
    if (buffer.bytes < least_bytes_worth_caching) return;
    const traffic& seen = buffer.seen;
    const auto bytes = [](std::uint64_t count) { return static_cast<double>(count); };
    const double crossed = bytes(seen.device_read) + bytes(seen.device_written);
    const double unavoidable = bytes(std::min(buffer.bytes, seen.device_read)) + bytes(seen.cores_written) +
                               std::min(bytes(seen.device_written), bytes(buffer.bytes) + bytes(seen.cores_read));
    if (crossed <= 2 * unavoidable) return;
    const double waits = bytes(seen.device_views) * bus_latency_ns / on_devices_.side_by_side();
    const double on_bus = std::min(std::max(crossed / tuning::bus_bytes_per_ns, waits), on_devices_.busy);
    suggest(seconds_from(on_bus * (1 - unavoidable / crossed)),
            fmt::format("buffer {} crossed the bus {}: allocate it cached", buffer.name, how_often(seen.device_views)));
  }

  // Formats 1 and 2 have one reason for every absence of a device.
  bool was_too_early(reason why) const {
    return why == reason::device_starting || trace_.reasons[static_cast<std::size_t>(why)] == "no device was ready";
  }

  // Nothing says how fast a device would run these, so it is taken to match the cores.
  void consider_freeing(std::size_t type, reason why, const activity& kept) {
    if (kept.mean() < tuning::round_trip_ns) return;  // they would stay on the cores anyway
    const auto because = [&](std::string_view cause, std::string_view remedy) {
      suggest(seconds_from(kept.busy / 2), fmt::format("{} ran on the cores {} because {}: {}", name_of_type(type),
                                                       how_often(kept.tasks), cause, remedy));
    };
    if (why == reason::unreachable_view || why == reason::unreachable_pointer) {
      because(fmt::format("{} cannot reach its memory", device_),
              "allocate that with runtime::alloc, or register it with runtime::share");
    } else if (why == reason::no_device_code) {
      because("it has no GPU code", "call tandem_enable_gpu on its CMake target");
    } else if (was_too_early(why) && !trace_.devices.empty()) {
      because(fmt::format("{} was not ready", device_), "call runtime::wait_for_devices earlier");
    }
  }

  void consider_merging(std::size_t type, const activity& small) {
    // A device runs so many tasks at once that longer ones are still over as fast as they can be submitted.
    const double each = ran_on_cores_alone(type) ? small.mean() : small.busy / static_cast<double>(small.tasks);
    if (small.tasks < many_tasks || each > small_task_ns) return;
    const auto kind = kinds_.find(type);
    const std::string_view remedy = kind == kinds_.end()              ? "do ten times the work in each, or use for_each"
                                    : kind->second == work_kind::loop ? "give each loop ten times the iterations"
                                                                      : "copy ten times as much at once";
    const double overhead = ran_on_cores_alone(type) ? task_overhead_ns : device_task_overhead_ns;
    suggest(seconds_from(0.9 * static_cast<double>(small.tasks) * overhead),
            fmt::format("{} ran {} for {:.0f} ns each, too small to pay for a task: {}", name_of_type(type),
                        how_often(small.tasks), small.mean(), remedy));
  }

  void consider_saving_the_model() {
    const auto is_learning = [&](const std::string& why) {
      return why == trace_.reasons[static_cast<unsigned>(reason::trial)] ||
             why == trace_.reasons[static_cast<unsigned>(reason::unmeasured)];
    };
    double lost = 0;
    for (const auto& [type, tasks] : of_type_) {
      for (const profile::placement& each : summary_.types[type].placements) {
        if (is_learning(each.reason)) lost += each.lost / tasks.side_by_side();
      }
    }
    suggest(lost, "tasks ran on their slower side to be timed: keep what was learned with TANDEM_COST_MODEL");
  }

  void consider_crossings() {
    std::uint64_t crossings = 0;
    double crossing = 0;
    const profile::path_step* before = nullptr;
    for (const profile::path_step& step : summary_.critical_path) {
      if (before != nullptr && before->device != step.device) {
        ++crossings;
        crossing += std::min(step.waiting, seconds_from(tuning::round_trip_ns));
      }
      before = &step;
    }
    suggest(crossing, fmt::format("the critical path crossed between the cores and {} {}: keep "
                                  "each chain on one side",
                                  device_, how_often(crossings)));
  }

  // Only the copies on the critical path count, with the wait of whatever follows each.
  void consider_fetches() {
    std::uint64_t fetches = 0;
    double copying = 0;
    std::map<std::size_t, std::uint64_t> fetched_for;
    bool follows_copy = false, follows_fetch = false;
    for (const profile::path_step& step : summary_.critical_path) {
      const bool copies = is_copy_of_cache(step.type), fetch = copies && name_of_type(step.type) == "cache to host";
      copying += (copies ? step.running : 0) + (copies || follows_copy ? step.waiting : 0);
      fetches += fetch ? 1 : 0;
      if (follows_fetch && !copies && step.device == "cpu" && step.application == 0) ++fetched_for[step.type];
      follows_copy = copies;
      follows_fetch = fetch;
    }
    if (fetches < many_fetches) return;
    const auto most = std::ranges::max_element(fetched_for, {}, [](const auto& each) { return each.second; });
    const std::string user = most != fetched_for.end() && 2 * most->second > fetches ? name_of_type(most->first)
                                                                                     : "the application's own code";
    suggest(copying, fmt::format("cached data was copied to the host {}, for {}: do that work on {} too",
                                 how_often(fetches), user, device_));
  }

  // Splitting gains nothing unless there is a thread to take the other half.
  void consider_serial_work() {
    const double threads = summary_.threads;
    const double spare = threads != 0 ? summary_.elapsed - seconds_from(threads_.work) / threads : summary_.elapsed;
    for (const auto& [type, tasks] : of_type_) {
      const double running = path_.serial[type];
      if (running <= summary_.elapsed / 2 || tasks.mean() < least_worth_splitting_ns) continue;
      const bool on_cores = ran_on_cores_alone(type);
      if (on_cores && summary_.threads == 1) continue;
      suggest(on_cores ? std::min(running / 2, spare) : running / 2,
              fmt::format("{} ran for {:.0f}% of the time on the critical path: halve that by "
                          "splitting it into tasks or a for_each",
                          name_of_type(type), 100 * running / summary_.elapsed));
    }
  }

  void consider_the_application() {
    const profile::breakdown& spent = summary_.spent;
    if (spent.application > summary_.elapsed / 4 && summary_.threads != 0) {
      suggest(spent.application / 2,
              fmt::format("no task ran for {:.0f}% of the time, while the application ran its own code: "
                          "move that into tasks, or submit the next tasks before it",
                          100 * spent.application / summary_.elapsed));
    }
    std::uint64_t waits = 0;
    for (std::size_t index = 0; index < trace_.spans.size(); ++index) {
      if (trace_.spans[index].kind == span_kind::wait && threads_.owners[index] == 0) ++waits;
    }
    if (waits < many_waits || spent.idle < summary_.elapsed / 4) return;
    suggest(spent.idle, fmt::format("work stopped {} for a wait: submit the next tasks without waiting, since their "
                                    "views order them",
                                    how_often(waits)));
  }

  const trace_contents& trace_;
  const thread_times& threads_;
  const critical_path& path_;
  const profile& summary_;
  const std::string_view device_;
  activity on_devices_;
  std::map<std::size_t, work_kind> kinds_;  // of the types that are loops or copies
  std::map<std::size_t, activity> of_type_;
  std::map<std::pair<std::size_t, std::uint8_t>, activity> on_cores_;  // by type and reason
  std::vector<profile::suggestion> found_;
};

}  // namespace

std::vector<profile::suggestion> advise(const trace_contents& trace, const thread_times& threads,
                                        const type_index& types, const critical_path& path, const profile& summary) {
  return adviser(trace, threads, types, path, summary).all();
}

}  // namespace tandem::detail
