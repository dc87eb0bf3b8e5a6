#include "scheduler/submit.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/finisher.hpp"
#include "scheduler/gpu_links.hpp"
#include "scheduler/placement.hpp"
#include "scheduler/relations.hpp"
#include "scheduler/wait.hpp"

#include <fmt/format.h>

namespace tandem::detail {
namespace {

// Gives a new task its edges. Its `pending` holds a large bias meanwhile, so it cannot become ready too soon.
class linker {
 public:
  linker(engine& scheduler, task_record& task)
      : scheduler_(scheduler), task_(task), may_go_early_(task.where == placement::gpu && !task.kind->loop) {}

  // Returns false if `earlier` has finished.
  bool follow(weak_task earlier, edge_kind kind) {
    task_record& from = earlier.record();
    if (!from.lock(earlier)) return false;
    const edge link(task_, kind);
    if (!from.successors.ends_with(link)) {
      from.successors.add(link);
      ++edges_;
      may_go_early_ = may_go_early_ && device_can_order(from, kind);
      if (may_go_early_) predecessors_.push_back(earlier);
    }
    from.unlock(task_record::has_successors);
    return true;
  }

  void follow_handle(task_record& earlier, edge_kind kind) {
    if (!follow(earlier.weak(), kind) && earlier.has_failed()) inherit_failure(task_, earlier, kind);
  }

  void follow_views(scope& home, std::span<const viewed_range> views) {
    task_.weakly_known = !views.empty();
    const weak_task self = task_.weak();
    for (const viewed_range& view : views) {
      home.views.add(self, view, [&](weak_task earlier) { follow(earlier, edge_kind::data); });
    }
  }

  void start() {
    const bool for_device = task_.where == placement::gpu && !task_.kind->loop;
    if (edges_ != 0 && may_go_early_) {
      scheduler_.device.agent_for(task_).send_early(task_, std::make_unique<gpu_links>(predecessors_.all()));
    }
    const std::uint32_t bias = task_record::linking - edges_;
    if (edges_ == 0) task_.pending.store(0, relaxed);
    if (edges_ == 0 || task_.pending.fetch_sub(bias, acq_rel) == bias) make_ready(scheduler_, task_);
    if (for_device) scheduler_.device.agent_for(task_).note_submission();
  }

 private:
  // A value must be in the wire, another scope's failures are not all in sight, and each class of workers has its own
  // ring.
  bool device_can_order(const task_record& from, edge_kind kind) const {
    if (from.kind->gpu != nullptr && from.kind->gpu->heavy != task_.kind->gpu->heavy) return false;
    return kind == edge_kind::data || (kind == edge_kind::after && &scope_of(from) == &scope_of(task_));
  }

  engine& scheduler_;
  task_record& task_;
  std::uint32_t edges_ = 0;
  bool may_go_early_;
  short_list<weak_task, 8> predecessors_;
};

worker* submitting_worker(engine& scheduler) {
  worker* const self = worker_in(scheduler);
  return self != nullptr && self->current != nullptr ? self : nullptr;
}

child_scope& children_of(worker& self) {
  if (self.children == nullptr) self.children = new child_scope(self.owner, *self.current);
  return *self.children;
}

// A parent finishes after its children, so a child cannot wait for anything that waits for the parent.
// Edges that leave a scope are checked and made one submission at a time, or two could close a cycle unseen.
void refuse_cycle(const worker& self, const task_record& child, task_record& earlier,
                  std::unique_lock<std::mutex>& turn) {
  static std::mutex crossing_scopes;
  if (!earlier.lock()) return;
  const bool is_sibling = &scope_of(earlier) == self.children;
  earlier.unlock();
  if (is_sibling) return;
  if (!turn) turn = std::unique_lock(crossing_scopes);
  if (!would_wait_for(earlier, *self.current)) return;
  throw error(fmt::format("{} cannot run after {}, which cannot finish before it: the waits would form a cycle",
                          child.label(), earlier.label()));
}

// Everything that may refuse the task, before anything refers to it.
void prepare(engine& scheduler, worker* self, task_record& task, placement asked, const modifiers& extra,
             const needs& wants, std::unique_lock<std::mutex>& turn) {
  try {
    if (!extra.name.empty()) give_name(task, extra.name);
    choose_place(scheduler, task, asked, wants.views.all());
    if (self == nullptr) return;
    for (const handle& earlier : extra.predecessors) refuse_cycle(*self, task, *earlier.record(), turn);
    for (task_record* const earlier : wants.values.all()) refuse_cycle(*self, task, *earlier, turn);
    child_scope& home = children_of(*self);
    if (!wants.views.all().empty()) home.make_findable();
  } catch (...) {
    turn = {};
    task.destroy_call();
    discard(task);
    throw;
  }
}

}  // namespace

void declare_view(needs& sink, unsigned argument, const volatile void* data, std::size_t bytes, access mode) {
  if (bytes != 0) sink.views.push_back({byte_range::of(data, bytes), mode, argument});
}

void declare_value(needs& sink, task_record& producer) { sink.values.push_back(&producer); }

[[gnu::noinline]] static void submit_with_needs(engine& scheduler, task_record& task, placement asked,
                                                const modifiers& extra) {
  const needs wants(task);
  worker* const self = submitting_worker(scheduler);
  std::unique_lock<std::mutex> turn;
  prepare(scheduler, self, task, asked, extra, wants, turn);

  linker edges(scheduler, task);
  bool check_limit = false;
  {
    scope& home = self != nullptr ? static_cast<scope&>(*self->children) : scheduler.outside;
    const std::lock_guard lock(home.lock);
    if (self != nullptr) {
      self->children->admit(task);
    } else {
      check_limit = scheduler.outside.admit(task);
    }
    edges.follow_views(home, wants.views.all());
  }
  for (const handle& earlier : extra.predecessors) edges.follow_handle(*earlier.record(), edge_kind::after);
  for (task_record* const earlier : wants.values.all()) edges.follow_handle(*earlier, edge_kind::value);
  if (turn) turn.unlock();
  edges.start();
  if (check_limit && worker_in(scheduler) == nullptr) scheduler.outside.throttle();
}

[[gnu::flatten]] void submit(engine& scheduler, task_record& task, placement asked, const modifiers& extra) {
  const bool independent = task.kind->declare == nullptr && extra.name.empty() && extra.predecessors.empty();
  if (!independent || this_worker != nullptr || !place_as_asked(scheduler, task, asked, {})) {
    return submit_with_needs(scheduler, task, asked, extra);
  }
  std::unique_lock lock(scheduler.outside.lock);
  const bool check_limit = scheduler.outside.admit(task);
  lock.unlock();
  if (asked == placement::gpu && !task.kind->loop) {
    task.pending.store(0, relaxed);
    gpu_agent& agent = *scheduler.device.if_ready();
    agent.send(task);
    agent.note_submission();
  } else {
    make_ready(scheduler, task);
  }
  if (check_limit) scheduler.outside.throttle();
}

void submit_child(engine& scheduler, task_record& task, std::span<task_record* const> earlier) {
  children_of(*this_worker).admit(task);
  linker edges(scheduler, task);
  for (task_record* const each : earlier) edges.follow_handle(*each, edge_kind::after);
  edges.start();
}

handle submit_chore_record(engine& scheduler, std::span<const weak_task> earlier, task_record& task) {
  task.where = placement::cpu;
  {
    const std::lock_guard lock(scheduler.outside.lock);
    scheduler.outside.admit(task);
  }
  linker edges(scheduler, task);
  for (const weak_task& each : earlier) edges.follow(each, edge_kind::data);
  edges.start();
  return handle(&task);
}

scope* current_scope(engine& scheduler) {
  if (const worker* const self = submitting_worker(scheduler)) return self->children;
  return &scheduler.outside;
}

void collect_users(scope& in, byte_range range, std::vector<weak_task>& users) {
  const std::lock_guard lock(in.lock);
  in.views.for_each_user(range, [&](weak_task each) {
    if (each.unfinished()) users.push_back(each);
  });
}

}  // namespace tandem::detail
