#include "scheduler/placement.hpp"

#include "scheduler/engine.hpp"

#include <fmt/format.h>

namespace tandem::detail {
namespace {

// The first argument of each awkward kind, or 0.
struct awkward_views {
  unsigned host_only = 0;
  unsigned device_only = 0;
};

awkward_views survey(const address_space& memory, std::span<const viewed_range> views, bool reaches_all) {
  awkward_views found;
  for (const viewed_range& view : views) {
    const reach kind = memory.reach_of(view.begin, view.end);
    if (kind == reach::host_only && !reaches_all && found.host_only == 0) found.host_only = view.argument;
    if (kind == reach::device_only && found.device_only == 0) found.device_only = view.argument;
  }
  return found;
}

[[noreturn]] void refuse(const task_record& task, placement asked, awkward_views views, std::string_view because) {
  const std::string need =
      asked == placement::gpu ? "is on_gpu" : fmt::format("views device memory in argument {}", views.device_only);
  throw error(fmt::format("{} {}, but {}", task.label(), need, because));
}

std::string why_no_code(const task_kind& kind, const device_description& device) {
  if (!kind.is_native()) {
    return "its source file was compiled without a GPU compiler; call tandem_enable_gpu on that CMake target";
  }
  return fmt::format(
      "the device ({}) has no streams of the kind that it takes; give it an implementation for the cores with "
      "tandem::either, and use tandem::anywhere",
      device.name);
}

}  // namespace

[[gnu::noinline]] void choose_portable_place(engine& scheduler, task_record& task, placement asked,
                                             std::span<const viewed_range> views) {
  scheduler.refuse_if_forked();
  task.where = placement::cpu;
  task.why = reason::asked_for;
  task.portable().costs = nullptr;
  const std::optional<placement> forced = asked == placement::anywhere ? scheduler.forced_side : asked;
  gpu_agent* const agent = forced == placement::gpu   ? scheduler.devices.require()
                           : forced == placement::cpu ? scheduler.devices.if_ready()
                                                      : scheduler.devices.want();
  if (agent == nullptr) {
    if (asked == placement::gpu) {
      refuse(task, asked, {},
             fmt::format("there is no GPU: {}; use tandem::anywhere to fall back on the cores",
                         scheduler.devices.absence()));
    }
    if (forced != placement::cpu) task.why = reason::no_device;
    return;
  }

  const device_description& device = agent->description();
  const awkward_views awkward = survey(scheduler.memory->space, views, device.reaches_all_host_memory);
  const bool must = asked == placement::gpu || awkward.device_only != 0;
  if (agent->broken()) {
    if (must)
      refuse(task, asked, awkward,
             fmt::format("the GPU has failed ({}); only a new process can use it again", agent->fault()));
    task.why = reason::no_device;
  } else if (!agent->has_code_for(*task.kind->gpu)) {
    if (must) refuse(task, asked, awkward, why_no_code(*task.kind, device));
    task.why = reason::no_device_code;
  } else if (awkward.host_only != 0) {
    if (must) {
      refuse(task, asked, awkward,
             fmt::format("argument {} is ordinary host memory that this GPU cannot reach; "
                         "allocate it with runtime::alloc, or register it with runtime::share "
                         "(some AMD drivers reach only what is allocated after runtime::wait_for_devices)",
                         awkward.host_only));
    }
    task.why = reason::unreachable_view;
  } else if (must) {
    task.where = placement::gpu;
    if (asked != placement::gpu) task.why = reason::device_view;
  } else {
    task.where = forced.value_or(placement::anywhere);
  }
  if (task.where == placement::cpu) return;
  if (task.kind->gpu->heavy) scheduler.devices.start_heavy_class();
  if (task.kind->is_native()) scheduler.natives.start();
  attach_costs(scheduler, task, views);
}

}  // namespace tandem::detail
