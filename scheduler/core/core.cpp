#include "scheduler/core/core.hpp"

#include "scheduler/core/execute.hpp"

#include <fmt/format.h>

#include <cstdio>

namespace tandem::detail {

std::uint64_t scheduler_core::tasks_finished() const {
  std::uint64_t total = offload->progress();
  for (const worker* const each : threads.workers()) total += each->tasks_finished.read();
  return total;
}

void scheduler_core::run_jobs_from(worker& self, job& first) { run_until_dry(self, first); }
void scheduler_core::run_job(worker& self, job& only) { run_nested(self, only); }

void scheduler_core::drain() {
  for (std::uint64_t covered = 0; note_new_value(covered, outside.wait());) {}
}

void scheduler_core::await_keep_alives() const {
  for (unsigned attempt = 0; keep_alives_.load(acquire) != 0; ++attempt) back_off(attempt);
}

void scheduler_core::report_untaken_errors() {
  for (const failure_ref& each : outside.errors.take_undelivered()) {
    if (each->is_cancellation()) continue;  // the application asked for it
    const std::string line = retry_on_oom(
        [&] { return fmt::format("tandem: nobody took the error of {}: {}\n", each->task(), what_is(each->cause())); });
    std::fputs(line.c_str(), stderr);
  }
}

}  // namespace tandem::detail
