#include "scheduler/engine.hpp"

#include "scheduler/engine_list.hpp"
#include "scheduler/fork.hpp"
#include "scheduler/unload.hpp"

#include <fmt/format.h>
#include <tandem/interruptible.hpp>

namespace tandem::detail {
namespace {

std::shared_ptr<memory_home> make_memory_home() {
  const auto destroy_unless_inherited = [origin = lineage()](const memory_home* home) {
    if (!origin.is_inherited()) delete home;
  };
  return {new memory_home, destroy_unless_inherited};
}

}  // namespace

engine::engine(const settings& chosen)
    : forced_side(chosen.forced_side),
      forced_shape(chosen.forced_shape),
      trace(chosen.trace.empty() ? nullptr : std::make_unique<tracer>(chosen.trace)),
      memory(make_memory_home()),
      saved_costs(chosen.cost_model),
      costs(chosen.gpus, [this](task_costs& fresh) { return saved_costs.recall(fresh); }),
      cache(*this, chosen.cache_bytes),
      threads(*this, chosen.threads, chosen.host),
      placer(*this, threads.limit()),
      devices(*this, chosen) {
  prepare_for_forks();
  prepare_for_unloading();
  if (chosen.stall_seconds != 0) stall_watch_.emplace(*this, chosen.stall_seconds);
  list_engine(*this);
}

engine::~engine() {
  const interruptible never(nullptr);
  // The destructors of a task's arguments may submit more.
  const auto drain = [&] {
    for (std::uint64_t covered = 0; std::exchange(covered, outside.wait()) != covered;) {}
  };
  // Listeners might go on for ever, so they get only what has been sent by the end of the tasks so far.
  outside.wait();
  do {
    while (post.close_all()) {}
    drain();
  } while (post.close_all());
  unlist_engine(*this);
  drain();
  for (unsigned turn = 0; visitors_.load(acquire) != 0; ++turn) back_off(turn);
  stall_watch_.reset();
  threads.stop();
  if (trace) trace->set_devices(insist([&] { return devices.names(); }));
  natives.stop();
  devices.stop();
  saved_costs.save(costs);
  report_untaken_errors();
}

void engine::report_untaken_errors() {
  for (const failure_ref& each : outside.errors.take_undelivered()) {
    if (each->is_cancellation()) continue;  // the application asked for it
    const std::string line = insist(
        [&] { return fmt::format("tandem: nobody took the error of {}: {}\n", each->task(), what_is(each->cause())); });
    std::fputs(line.c_str(), stderr);
  }
}

statistics engine::stats() const {
  statistics total{.gpu_tasks = loops_on_gpu.load(relaxed) + natives.tasks_run.read(),
                   .bytes_copied = bytes_copied.load(relaxed)};
  for (const worker* const each : threads.workers()) {
    total.cpu_tasks += each->tasks_run.read();
    total.steals += each->steals.read();
  }
  devices.for_each_agent([&](const gpu_agent& each) {
    total.gpu_tasks += each.tasks_run.read();
    total.batches += each.batches_sent.read();
  });
  return total;
}

std::uint64_t engine::tasks_finished() const {
  std::uint64_t total = natives.tasks_run.read();
  devices.for_each_agent([&](const gpu_agent& each) { total += each.batches_retired.read(); });
  for (const worker* const each : threads.workers()) total += each->tasks_finished.read();
  return total;
}

}  // namespace tandem::detail
