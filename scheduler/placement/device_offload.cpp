#include "scheduler/placement/device_offload.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/gpu/grid_plan.hpp"
#include "scheduler/placement/argument_survey.hpp"
#include "scheduler/task/gpu_links.hpp"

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

std::uint64_t device_offload::new_key() {
  static std::atomic<std::uint64_t> made{0};
  return made.fetch_add(1, relaxed) + 1;
}

watch device_offload::add_cached_buffer(byte_range range, std::string_view name) {
  has_cached_memory_ = true;
  return cache_.add(range, name);
}

// Teams and loops have costs wherever they run, since their time decides their batches and their executor.
inline void device_offload::attach_costs(task_record& task, std::span<const viewed_range> views) {
  if (task.where == placement::anywhere) task.why = reason::unmeasured;
  if (task.where == placement::anywhere || task.kind->gpu->is_team())
    task.portable().costs = &costs_.costs_of(task, views);
}

[[gnu::flatten]] void device_offload::admit(task_record& task, placement asked, std::span<const viewed_range> views) {
  if (asked == placement::anywhere) return admit_anywhere(task, views);
  admit_fully(task, placement::gpu, views);
}

[[gnu::flatten, gnu::noinline]] void device_offload::admit_anywhere(task_record& task,
                                                                    std::span<const viewed_range> views) {
  admit_fully(task, placement::anywhere, views);
}

inline void device_offload::admit_fully(task_record& task, placement asked, std::span<const viewed_range> views) {
  const gpu_kind& kind = *task.kind->gpu;
  if (kind.is_graph) return choose_executor(task);  // its tasks were admitted when they were recorded
  if (!admit_as_asked(task, asked, views)) admit_with_care(task, asked, views);
  const auto views_cached = [&] { return has_cached_memory() && cache_.has_copies() && cache_.has_any_of(views); };
  const bool follows = asked == placement::anywhere && task.where == asked && placer_.admit(task, views_cached);
  if (kind.needs_stream || kind.grid != nullptr || task.extras != nullptr) {
    choose_executor(task);
    if (task.where != placement::cpu) return;
  }
  // Without special memory, a core can run a task whatever it views.
  if (!follows || memory_key() != first_key_) return;
  const auto in_reach = [&](std::size_t view) {
    if (task.where == placement::cpu) return byte_range{0, UINTPTR_MAX};
    const address_space::window around = memory_.window_around(views[view].begin);
    return byte_range{around.begin, around.begin + around.bytes};
  };
  placer::let_stand(task, views, in_reach, first_key_);
}

void device_offload::admit_for_later(task_record& task, placement asked, std::span<const viewed_range> views) {
  if (!task.kind->gpu->is_graph) admit_with_care(task, asked, views);
  choose_executor(task);
}

void device_offload::admit_to_device(task_record& part) {
  part.where = placement::gpu;
  attach_costs(part, {});
  choose_executor(part);
}

[[gnu::noinline]] void device_offload::choose_executor(task_record& task) {
  if (task.where == placement::cpu) return;
  const gpu_kind& kind = *task.kind->gpu;
  task.takes_stream = kind.needs_stream;
  if (kind.grid != nullptr && !kind.needs_stream && !kind.is_graph) {
    // Only a kernel can be stopped, and a length that is not known yet may be any.
    const bool may_need_stopping = can_be_cancelled(task) && !kind.grid->length(task.payload());
    task.takes_stream =
        may_need_stopping || grid_plan(task, devices_.first().description()).choose_stream(devices_.streams.wants_room);
  }
  if (task.takes_stream || urgency_of(task) == priority::high) devices_.streams.start();
}

// The common case: nothing stands in the way of what the policy asks.
inline bool device_offload::admit_as_asked(task_record& task, placement asked, std::span<const viewed_range> views) {
  const gpu_queue* const queue = devices_.if_ready();
  if (queue == nullptr || (asked == placement::anywhere && forced_side_)) return false;
  if (task.kind->survey != nullptr && !argument_survey::is_needless(task, memory_) && !passes_survey(task, asked))
    return false;
  attach_costs(task, views);

  const auto suits = [&](const viewed_range& view) {
    const reach kind = memory_.reach_of(view.begin, view.end);
    return kind == reach::both || (kind == reach::device_only && asked == placement::gpu);
  };
  return !queue->broken() && queue->has_code_for(*task.kind->gpu) && std::ranges::all_of(views, suits);
}

[[gnu::noinline]] bool device_offload::passes_survey(task_record& task, placement asked) const {
  return argument_survey(task, asked, memory_).found_nothing();
}

[[gnu::noinline]] void device_offload::admit_with_care(task_record& task, placement asked,
                                                       std::span<const viewed_range> views) {
  core_.refuse_if_forked();
  task.where = placement::cpu;
  task.why = asked == placement::anywhere && forced_side_ ? reason::forced : reason::asked_for;
  task.portable().costs = nullptr;
  const std::optional<placement> forced = asked == placement::anywhere ? forced_side_ : asked;
  gpu_queue* const queue = forced == placement::gpu   ? devices_.require()
                           : forced == placement::cpu ? devices_.if_ready()
                                                      : devices_.want();
  if (queue == nullptr) {
    if (asked == placement::gpu) {
      refuse(task, asked, {},
             fmt::format("there is no GPU: {}; use tandem::anywhere to fall back on the cores", devices_.why_none()));
    }
    if (forced != placement::cpu) task.why = devices_.why_not_ready();
    return;
  }

  const device_description& device = queue->description();
  const awkward_views awkward = survey(memory_, views, device.reaches_all_host_memory);
  const bool must = asked == placement::gpu || awkward.device_only != 0;
  std::optional<argument_survey> found;
  if (task.kind->survey != nullptr && !queue->broken()) found.emplace(task, asked, memory_);
  const std::span<const byte_range> atomics = found ? found->atomics.all() : std::span<const byte_range>();
  if (queue->broken()) {
    if (must)
      refuse(task, asked, awkward,
             fmt::format("the GPU has failed ({}); only a new process can use it again", queue->fault()));
    task.why = reason::device_failed;
  } else if (!queue->has_code_for(*task.kind->gpu)) {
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
  } else if (must && found && found->unreachable_parameter != 0) {
    refuse(task, asked, awkward,
           fmt::format("argument {} points to ordinary host memory that this GPU cannot reach; "
                       "allocate it with runtime::alloc, or register it with runtime::share",
                       found->unreachable_parameter));
  } else if (must) {
    task.where = placement::gpu;
    if (asked != placement::gpu) task.why = reason::device_view;
  } else if (found && found->has_doubtful_pointer) {
    task.why = reason::unreachable_pointer;
  } else if (!atomics.empty() && !forced) {
    task.where = atomics_.any_on_device(atomics) ? placement::gpu : placement::cpu;
    task.why = reason::atomics;
  } else {
    task.where = forced.value_or(placement::anywhere);
  }
  if (task.where == placement::cpu) return;

  atomics_.give_to_device(atomics);
  attach_costs(task, views);
}

// A reader can be left to either side if both have its bytes. Only the first device has copies.
[[gnu::noinline]] void device_offload::place_by_cache(task_record& task, std::span<const viewed_range> views,
                                                      device_cache::transaction& cached, const task_record* parent) {
  const cached_bytes to_move = cached.to_move(parent);
  const bool is_on_both_sides = to_move.for_cores == 0 && to_move.for_device == 0 && devices_.count() == 1;
  if (cached.writes() || !(is_on_both_sides || task.kind->starts_on_core))
    placer_.place_with_cached_memory(task, views, cached.join_buffers(), to_move);
}

[[gnu::noinline]] std::unique_lock<std::mutex> device_offload::make_resident(task_record& task,
                                                                             std::span<const viewed_range> views,
                                                                             const task_record* parent) {
  std::optional<device_cache::transaction> cached = cache_.begin_transaction(views);
  if (!cached) return {};
  if (task.where != placement::anywhere) {
    // A replay that submits children, whose views belong to no argument, notes their uses one by one.
    const bool is_replay = task.where == placement::cpu && !task.kind->counted && views.front().argument == 0;
    const bool is_on_device = task.where == placement::gpu || task.uses_device_copies;
    if (!is_replay && !task.is_placed_by_cost())
      cached->note_fixed_use(is_on_device ? copy_side::device : copy_side::host);
  } else if (cache_.has_copies()) {
    if (!cached->writes() || !placer_.follow_last_with_group(task, views, cached->join_buffers())) {
      place_by_cache(task, views, *cached, parent);
    } else if (task.where == placement::cpu && cached->has_one_buffer_for_each(views)) {
      placer::let_stand(task, views, [&](std::size_t view) { return cached->buffer_of(view); }, memory_key());
    }
  }
  if (!cached->make_coherent(task, parent)) standing.suspend();  // its group may have moved
  if (parent != nullptr && task.uses_device_copies && !has_made_loans_) has_made_loans_ = true;
  return cached->take_lock();
}

placement device_offload::destination(task_record& task) {
  if (task.where == placement::anywhere) return placer_.place_ready(task);
  if (task.may_fall_back() && devices_.queue_of(task.device).broken()) [[unlikely]] {
    task.why = reason::device_failed;
    task.where = placement::cpu;
  }
  return task.where;
}

void device_offload::send(task_record& task) {
  if (devices_.goes_to_stream(task)) return devices_.streams.send(task);
  devices_.queue_of(task.device).send(task);
}

[[gnu::flatten]] void device_offload::send_new(task_record& task) {
  if (devices_.goes_to_stream(task)) return devices_.streams.send_new(task);
  devices_.queue_of(task.device).send_new(task);
}

void device_offload::send_early(task_record& task, const predecessor_summary& earlier) noexcept {
  if (task.where == placement::anywhere) placer_.place_waiting(task, earlier);
  if (task.where != placement::gpu) return;
  // A grid cannot be recalled once its shares are posted, nor can anything that is in a stream.
  const bool is_recallable = task.kind->gpu->grid == nullptr && !task.takes_stream;
  if (task.extras != nullptr &&
      ((!is_recallable && can_be_cancelled(task)) || (!task.takes_stream && devices_.goes_to_stream(task))))
    return;
  try {
    auto links = std::make_unique<gpu_links>(earlier.tasks);
    links->may_follow_kernel = earlier.is_first_after_kernel && task.kind->gpu->can_be_launched() && task.device == 0 &&
                               !can_be_cancelled(task);
    if (!task.takes_stream && !links->may_follow_kernel)
      return devices_.queue_of(task.device).send_early(task, std::move(links));
    task.portable().links.store(links.release(), release);  // see stream_lane::claim_follower()

  } catch (const std::bad_alloc&) {
    return;  // it goes when it is ready
  }
}

}  // namespace tandem::detail
