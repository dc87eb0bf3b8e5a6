#include "report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

namespace tool {
namespace {

using tandem::profile;

// Of a longer critical path, this many steps are shown at each end.
constexpr std::size_t steps_at_each_end = 5;

std::string count_of(std::uint64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", count_of(count / 1000), count % 1000);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_of(count), noun, count == 1 ? "" : "s");
}

// Three digits and a unit.
std::string time_of(double seconds) {
  if (seconds < 0.5e-9) return "-";
  if (seconds < 999.5e-9) return fmt::format("{:.0f} ns", seconds * 1e9);
  const auto [size, unit] = seconds < 999.5e-6   ? std::pair(seconds * 1e6, "µs")
                            : seconds < 999.5e-3 ? std::pair(seconds * 1e3, "ms")
                                                 : std::pair(seconds, "s");
  return fmt::format("{:.{}f} {}", size, size < 9.995 ? 2 : size < 99.95 ? 1 : 0, unit);
}

std::string share_of(double part, double whole) { return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0); }

std::vector<std::string> opening_of(const profile& summary) {
  std::map<std::string, std::uint64_t> by_device;
  std::uint64_t tasks = 0;
  for (const profile::task_type& type : summary.types) {
    for (const profile::placement& each : type.placements) {
      by_device[each.device] += each.tasks;
      tasks += each.tasks;
    }
  }
  std::string first = tasks == 0 ? "No task ran" : counted(tasks, "task") + " in " + time_of(summary.elapsed);
  const char* separator = ": ";
  for (const auto& [device, count] : by_device) {
    first += fmt::format("{}{} on {}", std::exchange(separator, ", "), count_of(count), device);
  }

  std::vector<std::string> lines{first + "."};
  for (std::size_t index = 0; index < summary.devices.size(); ++index) {
    lines.push_back(fmt::format("Device {} is {}.", index, summary.devices[index]));
  }
  if (summary.dropped_events != 0) {
    lines.push_back(fmt::format("The trace was full and dropped {}: the rest of the run is missing here.",
                                counted(summary.dropped_events, "event")));
  }
  if (summary.dropped_names != 0) {
    lines.push_back(fmt::format("The trace had no room for the names of {}.", counted(summary.dropped_names, "task")));
  }
  return lines;
}

table by_type(const profile& summary) {
  table made{"Task types",
             "Actual, predicted and queued are means. Lost is the time in all that the other side would have saved.",
             {"where", "tasks", "total", "actual", "predicted", "queued", "lost", "why"},
             {}};
  const std::size_t shown = std::min(summary.types.size(), most_types_shown);
  for (const profile::task_type& type : std::span(summary.types).first(shown)) {
    made.rows.push_back({type.name});
    for (const profile::placement& each : type.placements) {
      made.rows.push_back({each.device, count_of(each.tasks), time_of(each.actual * static_cast<double>(each.tasks)),
                           time_of(each.actual), time_of(each.predicted), time_of(each.queued), time_of(each.lost),
                           each.reason});
    }
  }
  if (shown < summary.types.size())
    made.rows.push_back({"and " + counted(summary.types.size() - shown, "lesser type")});
  return made;
}

table stages_of(const profile& summary) {
  table made{"Pipelines",
             "A stage with several items at once spreads its time over them. The one that needs most sets the pace.",
             {"items", "actual", "at once", "an item", "stage"},
             {}};
  const std::string* pipeline = nullptr;
  for (const profile::stage& each : summary.stages) {
    if (pipeline == nullptr || *pipeline != each.pipeline) made.rows.push_back({*(pipeline = &each.pipeline)});
    made.rows.push_back({count_of(each.items), time_of(each.actual), count_of(each.at_once),
                         time_of(each.actual / static_cast<double>(each.at_once)),
                         each.name + (each.bottleneck ? " is the bottleneck" : "")});
  }
  return made;
}

double length_of(const profile::path_step& step) { return step.running + step.waiting; }

void operator+=(profile::path_step& sum, const profile::path_step& step) {
  sum = {step.type, step.device, sum.tasks + step.tasks, sum.running + step.running, sum.waiting + step.waiting};
}

table table_of_steps(std::string title, std::string remark) {
  return {std::move(title), std::move(remark), {"where", "tasks", "running", "waiting", "of the run", "type"}, {}};
}

void add_steps(table& to, std::span<const profile::path_step> steps, const profile& summary) {
  for (const profile::path_step& step : steps) {
    to.rows.push_back({step.device, count_of(step.tasks), time_of(step.running), time_of(step.waiting),
                       share_of(length_of(step), summary.elapsed), summary.types[step.type].name});
  }
}

table path_in_order(const profile& summary) {
  const std::span<const profile::path_step> steps = summary.critical_path;
  profile::path_step all;
  for (const profile::path_step& step : steps) all += step;
  std::string remark = fmt::format("{} in {}, which is {} of the run.", counted(all.tasks, "task"),
                                   time_of(length_of(all)), share_of(length_of(all), summary.elapsed));
  if (length_of(all) < 0.9 * summary.elapsed) remark += " Before that, its first task had not been submitted.";

  table made = table_of_steps("Critical path", std::move(remark));
  if (steps.size() <= 2 * steps_at_each_end) return add_steps(made, steps, summary), made;
  add_steps(made, steps.first(steps_at_each_end), summary);
  made.rows.push_back({"... " + counted(steps.size() - 2 * steps_at_each_end, "more step")});
  add_steps(made, steps.last(steps_at_each_end), summary);
  return made;
}

table path_by_type(const profile& summary) {
  std::map<std::pair<std::size_t, std::string>, profile::path_step> sums;
  for (const profile::path_step& step : summary.critical_path) sums[{step.type, step.device}] += step;
  std::vector<profile::path_step> longest_first;
  longest_first.reserve(sums.size());
  for (const auto& [key, sum] : sums) longest_first.push_back(sum);
  std::ranges::sort(longest_first, std::greater(), length_of);
  longest_first.resize(std::min(longest_first.size(), most_types_shown));

  table made = table_of_steps("Critical path by type", "");
  add_steps(made, longest_first, summary);
  return made;
}

table advice_of(const profile& summary) {
  table made{"Advice",
             summary.advice.empty() ? "None." : "Gains are rough estimates of elapsed time, and do not add up.",
             {"gain", "of the run", "change"},
             {}};
  for (const auto& [text, gain] : summary.advice) {
    made.rows.push_back({time_of(gain), share_of(gain, summary.elapsed), text});
  }
  return made;
}

}  // namespace

report::report(const profile& summary) : opening(opening_of(summary)) {
  if (summary.types.empty()) return;
  tables = {by_type(summary)};
  if (!summary.stages.empty()) tables.push_back(stages_of(summary));
  tables.push_back(path_in_order(summary));
  if (summary.critical_path.size() > 2 * steps_at_each_end) tables.push_back(path_by_type(summary));
  tables.push_back(advice_of(summary));
}

}  // namespace tool
