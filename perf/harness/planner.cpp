#include "harness/job.hpp"

#include <algorithm>

namespace bench {
namespace {

bool includes(const std::vector<std::string>& names, std::string_view name) {
  return names.empty() || std::ranges::find(names, name) != names.end();
}

std::vector<unsigned> thread_counts(const row& line, unsigned all) {
  if (line.where == venue::one_and_all_cores && all > 1) return {1, all};
  return {all};
}

std::vector<job> jobs_of(const row& line, std::string_view system, const setting& given) {
  std::vector<job> jobs;
  for (const enrolled_entry& each : enrolled()) {
    if (each.row == line.name && each.system == system) jobs.push_back({&line, each, given});
  }
  // Entries enrol in the linker's order.
  std::ranges::stable_sort(jobs, {}, [](const job& each) { return each.entrant.method; });
  return jobs;
}

job absent(const row& line, std::string_view system, const setting& given) {
  return {&line, {{line.name, nullptr}, system}, given, outcome{status::missing, "not in this build"}};
}

}  // namespace

std::vector<job> plan_jobs(const selection& wanted, const setting& given) {
  std::vector<job> jobs;
  const auto add = [&](const std::vector<job>& more) { jobs.insert(jobs.end(), more.begin(), more.end()); };
  for (const row& line : all_rows()) {
    if (!includes(wanted.rows, line.name)) continue;
    for (const unsigned threads : thread_counts(line, given.threads)) {
      setting here = given;
      here.threads = threads;
      const std::size_t before = jobs.size();
      for (const std::string_view system : line.systems()) {
        if (!includes(wanted.systems, system)) continue;
        const std::vector<job> found = jobs_of(line, system, here);
        add(found.empty() ? std::vector{absent(line, system, here)} : found);
      }
      if (jobs.size() > before) add(jobs_of(line, calibration, here));
    }
  }
  return jobs;
}

}  // namespace bench
