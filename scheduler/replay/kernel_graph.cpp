#include "scheduler/replay/kernel_graph.hpp"

#include "scheduler/gpu/gpu_queue.hpp"
#include "scheduler/gpu/grid_plan.hpp"
#include "scheduler/replay/kernel_feed.hpp"
#include "scheduler/replay/tuning.hpp"

#include <numeric>

namespace tandem::detail {
namespace {

bool has_own_launch(const task_record* task) { return task != nullptr && task->kind->gpu->is_team(); }

gpu::word tasks_in(const region& recorded) {
  return static_cast<gpu::word>(
      std::ranges::count_if(recorded.nodes(), [](const region::node& each) { return each.task != nullptr; }));
}

}  // namespace

kernel_graph::kernel_graph(const std::deque<region>& regions, const variable_table& variables, cached_places cached,
                           gpu_queue& queue, address_space& memory)
    : regions_(regions),
      device_(queue.description()),
      memory_(memory),
      cached_(std::move(cached)),
      has_parameters_(variables.has_parameters()),
      variables_(own_on_device(memory, variables.bytes())) {
  for (const region& each : regions) add_region(each, &each == &regions.back(), queue);
}

kernel_graph::node& kernel_graph::add_steps() {
  node& added = nodes_.emplace_back();
  added.steps.reset(nullptr, {gpu::payload_bytes - sizeof(gpu::graph_steps), UINT16_MAX, threads_for_steps(device_)});
  return added;
}

// Each level's one-thread tasks come after its loops, so that those of the next level can often share their launch.
void kernel_graph::add_region(const region& recorded, bool is_last, gpu_queue& queue) {
  const std::span<const region::node> tasks = recorded.nodes();
  std::vector<std::size_t> order(tasks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t i) { return std::tuple(tasks[i].depth, !has_own_launch(tasks[i].task.get()), i); });

  const auto has_steps_last = [&] { return nodes_.size() != first_nodes_.back() && nodes_.back().alone == nullptr; };
  std::size_t depth = 0;
  unsigned first_step = 0;
  for (const std::size_t i : order) {
    task_record* const task = tasks[i].task.get();
    if (task == nullptr) continue;
    if (has_own_launch(task)) {
      nodes_.push_back({task});
      continue;
    }
    if (has_steps_last() && tasks[i].depth != depth) first_step = nodes_.back().steps.steps();
    depth = tasks[i].depth;
    const gpu::word code = queue.entry_of(*task->kind->gpu);
    if (!has_steps_last() || !nodes_.back().steps.add(*task, code, first_step, true))
      add_steps().steps.add(*task, code, first_step = 0, true);
  }
  if (!is_last) (has_steps_last() ? nodes_.back() : add_steps()).ends_region = true;
  first_nodes_.push_back(nodes_.size());
}

unsigned kernel_graph::turn_of(std::size_t region) const { return kernel_feed::turn_of(region, regions_.size()); }

planned_launch kernel_graph::plan_node(node& one, std::size_t index, kernel_stream& stream, const packing& how,
                                       bool cancellable, unsigned char* args, const void* args_on_device) {
  if (one.alone != nullptr) {
    const gpu_kind& kind = *one.alone->kind->gpu;
    kernel_stream::shape shape = launch_shape(*one.alone, device_);
    shape.cancellable = cancellable;
    const bool is_apart = stream.bytes_apart(kind, shape) != 0;
    planned_launch launch = stream.plan(kind, shape, is_apart ? args_on_device : nullptr);
    kind.pack(one.alone->payload(), is_apart ? args : launch.args.bytes, nullptr, how);
    return launch;
  }
  const region& own = regions_[index];
  const void* const condition = own.condition ? own.condition->address(how) : nullptr;
  ::new (args) gpu::graph_steps{static_cast<const bool*>(condition),
                                one.steps.steps(),
                                one.ends_region,
                                one.ends_region ? static_cast<unsigned>(tasks_in(own)) : 0,
                                {turn_of(own.next), turn_of(own.next_if_true)}};
  one.steps.encode(args + sizeof(gpu::graph_steps), how);
  return stream.plan_steps(args_on_device, sizeof(gpu::graph_steps) + one.steps.encoded_bytes(), cancellable);
}

std::shared_ptr<graph_launches> kernel_graph::plan(kernel_stream& stream, const device_cache* cache, bool cancellable) {
  std::vector<std::size_t> args_at{0};
  for (const node& each : nodes_) {
    const std::size_t bytes = each.alone != nullptr
                                  ? stream.bytes_apart(*each.alone->kind->gpu, launch_shape(*each.alone, device_))
                                  : sizeof(gpu::graph_steps) + each.steps.encoded_bytes();
    args_at.push_back(args_at.back() + gpu::round_up(bytes, gpu::line_bytes));
  }
  auto made = std::make_shared<graph_launches>();
  const std::size_t args_bytes = std::max(args_at.back(), gpu::line_bytes);
  const owned_block staged = own_shared(memory_, args_bytes, gpu::line_bytes);
  made->arguments = own_on_device(memory_, args_bytes);

  for (std::size_t index = 0; index < regions_.size(); ++index) {
    const region& recorded = regions_[index];
    made->regions.push_back(
        {{}, {}, recorded.goes_back(index) ? recorded.next_if_true : index + 1, tasks_in(recorded)});
    graph_launches::of_region& lists = made->regions.back();
    std::vector<planned_launch>& once = lists.once.launches;
    for (std::size_t i = first_nodes_[index]; i < first_nodes_[index + 1]; ++i) {
      once.push_back(plan_node(nodes_[i], index, stream, {cache, nullptr, variables()}, cancellable,
                               static_cast<unsigned char*>(staged.get()) + args_at[i],
                               static_cast<unsigned char*>(made->arguments.get()) + args_at[i]));
      gpu::launch_terms& terms = once.back().terms.launch;
      terms.turn = turn_of(index);
      terms.node = static_cast<unsigned>(i);
      terms.follows_short_kernel = true;
    }
    std::vector<planned_launch>& repeated = lists.repeated.launches;
    constexpr std::size_t most = tuning::launches_in_list;
    while (lists.likely_next == index && 2 * once.size() <= most && repeated.size() + once.size() <= most)
      repeated.insert(repeated.end(), once.begin(), once.end());
    for (std::vector<planned_launch>* const list : {&once, &repeated}) {
      if (!list->empty() && turn_of(index) != 0) list->back().terms.launch.role = gpu::launch_role::ends_list;
    }
  }
  if (args_at.back() != 0) memory_.device().copy(made->arguments.get(), staged.get(), args_bytes);
  return made;
}

std::unique_ptr<graph_feed> kernel_graph::start(kernel_stream& stream, const device_cache* cache, bool cancellable,
                                                const gpu::graph_arguments& arguments,
                                                std::optional<resumption>& from) {
  planned& known = planned_[&stream];
  if (!known.launches || known.cancellable != cancellable || known.cached.have_moved(cache)) {
    known = {cached_, cancellable, plan(stream, cache, cancellable)};
    known.cached.update(cache);
  }
  auto feed = std::make_unique<kernel_feed>(stream, known.launches, from);
  feed->opening = stream.open_graph(
      {arguments, has_parameters_ && !from ? variables() : nullptr, turn_of(from ? from->region : 0)});
  return feed;
}

const task_record& kernel_graph::task_at(gpu::failure_place place) const {
  const node& failed = nodes_[place.node];
  return failed.alone != nullptr ? *failed.alone : failed.steps.task_at(place.step, place.thread);
}

}  // namespace tandem::detail
