#include "scheduler/replay/device_nodes.hpp"

#include "scheduler/gpu/gpu_queue.hpp"
#include "scheduler/gpu/grid_plan.hpp"

#include <numeric>

namespace tandem::detail {

namespace {

enum class node_form : std::uint8_t { join, threads, team, grid };

node_form form_of(const task_record* task) {
  if (task == nullptr) return node_form::join;
  if (task->kind->gpu->grid != nullptr) return node_form::grid;
  return task->kind->gpu->is_team() ? node_form::team : node_form::threads;
}

// Going level by level, one-thread tasks fill one batch after another. A team follows only a team that nothing else
// follows, since teams are worth running side by side.
class node_builder {
 public:
  node_builder(const region& recorded, gpu_queue& queue)
      : region_(recorded), tasks_(recorded.nodes()), queue_(queue), places_(tasks_.size()) {}

  std::vector<device_node> build() {
    std::vector<std::size_t> by_depth(tasks_.size());
    std::iota(by_depth.begin(), by_depth.end(), 0);
    std::ranges::sort(by_depth, {}, [&](std::size_t i) { return std::pair(tasks_[i].depth, i); });
    for (const std::size_t i : by_depth) place(i);
    if (region_.has_laps()) link_laps();
    for (device_node& each : nodes_) {
      keep_distinct(each.earlier);
      for (const std::size_t earlier : each.earlier) nodes_[earlier].is_sink = false;
    }
    return std::move(nodes_);
  }

 private:
  struct task_place {
    std::size_t node;
    unsigned step;
  };

  void place(std::size_t index) {
    const region::node& next = tasks_[index];
    const node_form form = form_of(next.task.get());
    std::optional<std::size_t> candidate = form == node_form::threads ? filling_ : std::nullopt;
    if (form == node_form::team && next.earlier.size() == 1 && tasks_[next.earlier[0]].followers == 1)
      candidate = places_[next.earlier[0]].node;
    if (!candidate || !may_join(next, *candidate) || !join(index, *candidate)) start_node(index);

    const std::size_t home = places_[index].node;
    if (form == node_form::threads) filling_ = home;
    for (const std::size_t earlier : next.earlier) {
      if (places_[earlier].node != home) nodes_[home].earlier.push_back(places_[earlier].node);
    }
  }

  // Nodes stay in an order in which they can run, and none gains a wait for a grid from a latecomer.
  bool may_join(const region::node& next, std::size_t node_index) const {
    const device_node& host = nodes_[node_index];
    if (host.plan.entries().empty() || form_of(next.task.get()) != form_of(host.plan.entries().front().task))
      return false;
    if (teams_in_block(*next.task->kind->gpu, queue_.description()) != host.plan.teams()) return false;
    return std::ranges::all_of(next.earlier, [&](std::size_t earlier) {
      const std::size_t its_node = places_[earlier].node;
      if (its_node >= node_index) return its_node == node_index;
      return !nodes_[its_node].is_grid() || std::ranges::find(host.earlier, its_node) != host.earlier.end();
    });
  }

  bool join(std::size_t index, std::size_t node_index) {
    const region::node& next = tasks_[index];
    unsigned first_step = 0;
    for (const std::size_t earlier : next.earlier) {
      if (places_[earlier].node == node_index) first_step = std::max(first_step, places_[earlier].step + 1);
    }
    batch& plan = nodes_[node_index].plan;
    if (!plan.add(*next.task, queue_.entry_of(*next.task->kind->gpu), first_step, first_step != 0 || plan.steps() == 0))
      return false;
    places_[index] = {node_index, plan.entries().back().step};
    return true;
  }

  void start_node(std::size_t index) {
    device_node& fresh = nodes_.emplace_back();
    places_[index] = {nodes_.size() - 1, 0};
    task_record* const task = tasks_[index].task.get();
    if (task == nullptr) return;
    const gpu_kind& kind = *task->kind->gpu;
    const device_description& device = queue_.description();
    fresh.plan.reset(nullptr, {kind.is_team() ? gpu::payload_bytes : gpu::fast_bytes, UINT16_MAX, device.team_size,
                               teams_in_block(kind, device)});
    join(index, nodes_.size() - 1);
    if (kind.grid == nullptr) return;
    const grid_plan plan(*task, device);
    fresh.shares = plan.shares(usual_grid_workers(device));
    fresh.folds = plan.folds();
    fresh.partial_bytes = plan.partial_bytes();
  }

  // A node also follows itself, so that its counter and its partial results belong to one lap at a time.
  void link_laps() {
    nodes_[places_[region_.decider()].node].decides = true;
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      std::vector<std::size_t>& waits = nodes_[places_[i].node].in_last_lap;
      waits.push_back(places_[i].node);
      for (const std::size_t earlier : tasks_[i].in_last_lap) waits.push_back(places_[earlier].node);
    }
    for (device_node& each : nodes_) keep_distinct(each.in_last_lap);
  }

  const region& region_;
  const std::span<const region::node> tasks_;
  gpu_queue& queue_;
  std::vector<task_place> places_;
  std::vector<device_node> nodes_;
  std::optional<std::size_t> filling_;
};

}  // namespace

std::vector<device_node> device_nodes_of(const region& recorded, gpu_queue& queue) {
  return node_builder(recorded, queue).build();
}

}  // namespace tandem::detail
