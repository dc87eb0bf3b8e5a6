#include "scheduler/engine.hpp"

#include <fmt/format.h>

namespace tandem::detail {
namespace {

std::string describe(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const std::exception& standard) {
    return standard.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

}  // namespace

engine::engine(const settings& chosen)
    : forced_side(chosen.forced_side),
      trace(chosen.trace.empty() ? nullptr : std::make_unique<tracer>(chosen.trace)),
      memory(std::make_shared<memory_home>()),
      threads(*this, chosen.threads),
      device(*this, chosen) {
  list_engine(*this);
}

engine::~engine() {
  // The destructors of a task's arguments may submit more.
  const auto drain = [&] {
    for (std::uint64_t covered = 0; std::exchange(covered, outside.wait()) != covered;) {}
  };
  drain();
  unlist_engine(*this);
  drain();
  for (unsigned turn = 0; visitors_.load(acquire) != 0; ++turn) back_off(turn);
  threads.stop();
  device.stop();
  report_untaken_errors();
}

void engine::report_untaken_errors() {
  for (const failure_ref& each : outside.errors.take_undelivered()) {
    const std::string line =
        fmt::format("tandem: nobody took the error of {}: {}\n", each->task(), describe(each->cause()));
    std::fputs(line.c_str(), stderr);
  }
}

statistics engine::stats() const {
  statistics total{.gpu_tasks = loops_on_gpu.load(relaxed), .bytes_copied = bytes_copied.load(relaxed)};
  for (const worker* const each : threads.workers()) {
    total.cpu_tasks += each->tasks_run.read();
    total.steals += each->steals.read();
  }
  for (const gpu_agent* const agent : {device.if_ready(), device.heavy_if_started()}) {
    if (agent == nullptr) continue;
    total.gpu_tasks += agent->tasks_run.read();
    total.batches += agent->batches_sent.read();
  }
  return total;
}

std::uint64_t engine::tasks_finished() const {
  std::uint64_t total = 0;
  for (const gpu_agent* const agent : {device.if_ready(), device.heavy_if_started()}) {
    if (agent != nullptr) total += agent->batches_retired.read();
  }
  for (const worker* const each : threads.workers()) total += each->tasks_finished.read();
  return total;
}

}  // namespace tandem::detail
