// The tasks that replay a recording: on either executor of the GPU, or by submitting children.
#include "scheduler/core/core.hpp"
#include "scheduler/core/execute.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/gpu/graph_run.hpp"
#include "scheduler/replay/recording.hpp"
#include "scheduler/task/group_state.hpp"

#include <fmt/format.h>
#include <tandem/group.hpp>
#include <tandem/runtime.hpp>

namespace tandem::detail {
namespace {

struct replay_as_children {
  using result = void;
  using callable = graph;
  static constexpr bool declares = true;
  static constexpr work_traits traits{.counted = false};

  replay_as_children(recording::turn held, const gpu::graph_arguments& given, cached_views::plan for_cache)
      : turn(std::move(held)), arguments(given), plan(for_cache) {}

  void declare(task_accesses& sink) const {
    turn.graph().declare(sink);
    turn.graph().cached().declare(plan, sink);
  }
  void run(void*) {
    turn.take_shared_variables();
    turn.graph().submit_children(arguments, plan);
  }

  recording::turn turn;
  gpu::graph_arguments arguments;
  cached_views::plan plan;
};

// What a replay is on either executor.
template <class Run>
struct replay_on_device : Run {
  using result = void;
  using callable = graph;
  static constexpr bool declares = true;
  static constexpr work_traits traits{.sendable = true};

  replay_on_device(recording::turn held, const gpu::graph_arguments& given) : turn(std::move(held)), arguments(given) {}

  void declare(task_accesses& sink) const { turn.graph().declare(sink); }
  unsigned magnitude() const { return 0; }
  void run(void*) const { assert(false && "a task that is on_gpu runs nowhere else"); }
  std::string label() const override { return fmt::format("a replay with {}", turn.graph().best_known_task().label()); }

  recording::turn turn;
  gpu::graph_arguments arguments;
};

struct replay_on_workers final : replay_on_device<resident_graph_run> {
  using replay_on_device::replay_on_device;

  unsigned useful_workers() const override { return turn.stored()->useful_workers(); }
  const task_record& task_at(gpu::failure_place place) const override { return turn.stored()->task_at(place); }

  // A task that is sent ahead of its predecessors counts them besides the device.
  void pack(void* to, void* tasks_run, const packing& how) const {
    gpu::graph_args& args =
        *::new (to) gpu::graph_args(turn.stored()->prepare(how.cache, task->pending.load(acquire) == 1));
    args.tasks_run = static_cast<gpu::word*>(tasks_run);
    args.replay = turn.number();
    args.arguments = arguments;
  }

  const task_record* task = nullptr;
};

struct replay_in_stream final : replay_on_device<streamed_graph_run> {
  using replay_on_device::replay_on_device;

  std::unique_ptr<graph_feed> start_in(kernel_stream& stream, const device_cache* cache, bool cancellable) override {
    return turn.kernels()->start(stream, cache, cancellable, arguments, from);
  }
  const task_record& task_at(gpu::failure_place place) const override { return turn.kernels()->task_at(place); }

  std::optional<resumption> from;
};

constexpr grid_kind whole_graph{[](const void*) -> std::optional<std::size_t> { return std::nullopt; }, false, true, 0};

}  // namespace

template <>
constexpr gpu_kind gpu_kind_of<replay_on_workers, host_compiler>{
    .pack = [](const void* payload, void* args, void* result,
               const packing& how) { payload_layout<replay_on_workers>::work(payload).pack(args, result, how); },
    .grid = &whole_graph,
    .args_size = sizeof(gpu::graph_args),
    .result_size = sizeof(gpu::word),
    .alignment = gpu::args_alignment,
    .team_size = 256,
    .is_graph = true};

template <>
constexpr gpu_kind gpu_kind_of<replay_in_stream, host_compiler>{
    .grid = &whole_graph, .team_size = 256, .needs_stream = true, .is_graph = true};

template <class Replay>
static task<void> submit_to_device(scheduler_core& scheduler, recording::turn held,
                                   const gpu::graph_arguments& arguments) {
  task_record& replay = make_task<Replay, host_compiler>(std::move(held), arguments);
  if constexpr (std::is_same_v<Replay, replay_on_workers>)
    payload_layout<Replay>::work(replay.payload()).task = &replay;
  submit(scheduler, replay, placement::gpu, modifiers_of(on_cpu));
  return task_access::adopt<task<void>>(handle(&replay));
}

void recording::submit_children(const gpu::graph_arguments& arguments, cached_views::plan plan) const {
  cached_views::use cache(cached_, plan);
  variables_.unpack(arguments);
  std::size_t index = 0;
  while (index + 1 != regions_.size()) {
    const region& current = regions_[index];
    const auto submit_all = [&] { submit_region(current, cache); };
    run_in_own_scope(*this_worker, callback(submit_all));
    if (is_cancelled(*enclosing_task())) throw cancelled();
    index =
        current.condition && *static_cast<const bool*>(current.condition->shared) ? current.next_if_true : current.next;
  }
  submit_region(regions_.back(), cache);
}

void recording::submit_region(const region& recorded, cached_views::use& cache) const {
  std::vector<handle> submitted;
  submitted.reserve(recorded.nodes().size());
  std::vector<task_record*> earlier;
  const auto join = [] {};
  for (const region::node& each : recorded.nodes()) {
    earlier.clear();
    for (const std::size_t index : each.earlier) earlier.push_back(submitted[index].record());
    task_record& task =
        each.task ? new_instance_of(*each.task) : make_task<internal_task<decltype(join)>, host_compiler>(join);
    if (!each.task) choose_place(scheduler_, task, placement::cpu, {});
    const std::vector<viewed_range> cached = retry_on_oom([&] { return cache.admit(task); });
    submit_child(scheduler_, task, each.task ? name_of(*each.task) : "", earlier, cached);
    submitted.emplace_back(&task);
  }
}

}  // namespace tandem::detail

namespace tandem {

task<void> runtime::replay_with(const graph& recorded, std::initializer_list<detail::replay_argument> given) {
  using namespace detail;
  core_->refuse_if_forked();
  const std::shared_ptr<recording> replayed =
      recorded.recording_ ? recorded.recording_ : record([](recorder&) {}).recording_;
  if (!replayed->belongs_to(*core_))
    throw error("this graph was recorded by another runtime; record it again with this one");
  const gpu::graph_arguments arguments = replayed->variables().pack(given);
  const scope* const home = current_scope(*core_);
  recording::turn held(replayed, home != nullptr ? home : &own_children());
  if (held.stored() != nullptr) return submit_to_device<replay_on_workers>(*core_, std::move(held), arguments);
  if (held.kernels() != nullptr) return submit_to_device<replay_in_stream>(*core_, std::move(held), arguments);
  const cached_views::plan plan = replayed->cached().make_plan();
  task_record& parent = make_task<replay_as_children, detail::host_compiler>(std::move(held), arguments, plan);
  parent.uses_device_copies = plan.wants_device;
  detail::submit(*core_, parent, placement::cpu, modifiers_of(on_cpu));
  return task_access::adopt<task<void>>(handle(&parent));
}

}  // namespace tandem
