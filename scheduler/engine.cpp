#include "scheduler/engine.hpp"

#include "scheduler/arena/arena_adapter.hpp"
#include "scheduler/core/core_list.hpp"
#include "scheduler/core/observed_span.hpp"
#include "scheduler/fork.hpp"
#include "scheduler/unload.hpp"

#include <tandem/interruptible.hpp>
#include <tandem/runtime.hpp>

namespace tandem::detail {
namespace {

std::shared_ptr<memory_context> make_memory_context() {
  const auto destroy_unless_inherited = [origin = fork_generation()](const memory_context* home) {
    if (!origin.is_inherited()) delete home;
  };
  return {new memory_context, destroy_unless_inherited};
}

}  // namespace

engine::engine(const settings& chosen)
    : scheduler_core(chosen.host ? chosen.host->slots() : chosen.threads, arena_adapter::factory_for(chosen.host)),
      trace_(chosen.trace.empty() ? nullptr : std::make_unique<tracer>(chosen.trace, trace_limits{}, threads.limit())),
      memory_(make_memory_context()),
      saved_costs_(chosen.cost_model),
      costs_(chosen.gpus, [this](task_costs& fresh) { return saved_costs_.recall(fresh); }),
      cache_(*this, *memory_, devices_, chosen.cache_bytes),
      placer_(threads, devices_, costs_.serial()),
      devices_({*this, memory_->space, cache_, placer_, actors_, saved_costs_, trace_.get(), profiler_}, chosen),
      offload_(*this, *memory_, costs_, cache_, placer_, devices_, chosen.forced_side) {
  offload = &offload_;
  memory = &memory_->space;
  if (observers_.any_is_on()) observer = &observers_;
  if (trace_) observed_span::enable();
  prepare_for_forks();
  prepare_for_unloading();
  if (chosen.stall_seconds != 0) stall_watch_.emplace(*this, chosen.stall_seconds);
  enlist();
}

// In one step, so that two runtimes that start together do not choose one trace file.
void engine::enlist() {
  core_list& list = all_cores();
  const std::lock_guard lock(list.mutex);
  std::vector<const tracer*> others;
  for (scheduler_core* const each : list.all) {
    if (trace_ && tracer_of(*each) != nullptr) others.push_back(tracer_of(*each));
  }
  if (trace_) trace_->keep_apart_from(others);
  list.all.push_back(this);
}

engine::~engine() {
  const interruptible never(nullptr);
  // Actors might go on for ever, so they get only what has been sent by the end of the tasks so far.
  outside.wait();
  do {
    while (actors_.close_all()) {}
    drain();
  } while (actors_.close_all());
  unlist_core(*this);
  drain();
  await_keep_alives();
  drain();  // a topic's writer may have submitted the task for a turn that another task had already taken
  stall_watch_.reset();
  threads.stop();
  if (trace_) trace_->set_devices(retry_on_oom([&] { return devices_.names(); }));
  devices_.stop();
  saved_costs_.save(costs_);
  report_untaken_errors();
}

void engine::await_joins() {
  drain();
  for (unsigned attempt = 0; threads.members().any_worker_borrowed(); ++attempt) back_off(attempt);
}

void engine::abandon() noexcept {
  const bool has_children = worker_in(*this) != nullptr && this_worker->children != nullptr;
  if (has_children || outside.unfinished() > 1 || threads.any_job_queued()) {
    std::fputs("tandem: a task called exit(), so its runtime cannot drain; pending tasks may not have run\n", stderr);
  }
  if (trace_) {
    trace_->set_devices(retry_on_oom([&] { return devices_.names(); }));
    trace_->save();
  }
  saved_costs_.save(costs_);
  report_untaken_errors();
}

statistics engine::stats() const {
  statistics total{.cpu_tasks = memory_->copies_in_streams.load(relaxed),
                   .gpu_tasks = devices_.tasks_run(),
                   .batches = devices_.batches_sent(),
                   .bytes_copied = memory_->bytes_copied.load(relaxed)};
  for (const worker* const each : threads.workers()) {
    total.cpu_tasks += each->tasks_run.read();
    total.steals += each->steals.read();
  }
  return total;
}

tracer* tracer_of(scheduler_core& core) { return engine::of(core).trace_.get(); }
memory_context& memory_of(scheduler_core& core) { return *engine::of(core).memory_; }
cost_model& costs_of(scheduler_core& core) { return engine::of(core).costs_; }
device_cache& cache_of(scheduler_core& core) { return engine::of(core).cache_; }
actor_registry& actors_of(scheduler_core& core) { return engine::of(core).actors_; }
placer& placer_of(scheduler_core& core) { return engine::of(core).placer_; }
device_set& devices_of(scheduler_core& core) { return engine::of(core).devices_; }
device_offload& offload_of(scheduler_core& core) { return engine::of(core).offload_; }
const std::shared_ptr<memory_context>& memory_of(runtime& owner) { return engine::of(core_of(owner)).memory_; }

}  // namespace tandem::detail
