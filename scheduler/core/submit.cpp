#include "scheduler/core/submit.hpp"

#include "scheduler/core/edge_builder.hpp"
#include "scheduler/core/execute.hpp"
#include "scheduler/core/join_site.hpp"
#include "scheduler/core/lane_entry.hpp"
#include "scheduler/core/observed_span.hpp"
#include "scheduler/core/standing_placement.hpp"
#include "scheduler/core/wait_graph.hpp"
#include "scheduler/task/group_state.hpp"

#include <fmt/format.h>

namespace tandem::detail {
namespace {

worker* submitting_worker(scheduler_core& scheduler) {
  worker* const self = worker_in(scheduler);
  return self != nullptr && self->current != nullptr ? self : nullptr;
}

child_scope* new_scope(worker& self) {
  const join_site* const site = current_join_site();
  if (site == nullptr) return new child_scope(self.owner, *self.current, enclosing_task(), nullptr);
  // That is enclosing_task() too, except in a coroutine.
  const task_record* const task =
      site->earlier.parent != nullptr ? static_cast<child_scope&>(site->earlier).enclosing : nullptr;
  return new child_scope(self.owner, *self.current, task, &site->earlier);
}

child_scope& children_of(worker& self) {
  if (self.children == nullptr) self.children = new_scope(self);
  return *self.children;
}

// For a task that nothing refers to yet.
[[noreturn, gnu::cold, gnu::noinline]] void discard_and_rethrow(task_record& task) {
  destroy_call(task);
  discard(task);
  throw;
}

// For a task that has been admitted, and may have some of its edges.
[[noreturn, gnu::cold, gnu::noinline]] void withdraw_and_rethrow(task_record& task, edge_builder& edges) {
  task.withdraw();
  edges.start();
  drop_handle(task);
  throw;
}

void refuse_cycle(const worker& self, const task_record& child, task_record& earlier,
                  std::unique_lock<std::mutex>& turn) {
  if (!would_close_cycle(self, earlier, turn)) return;
  throw error(fmt::format("{} cannot run after {}, which cannot finish before it: the waits would form a cycle",
                          child.label(), earlier.label()));
}

[[gnu::noinline]] void link_beyond_scope(child_scope& home, std::span<const viewed_range> views, edge_builder& edges) {
  home.make_findable();
  for (scope* at = home.earlier; at != nullptr; at = at->earlier) {
    const std::lock_guard lock(at->lock);
    for (const viewed_range& view : views) {
      at->views.for_each_conflict(view, [&](weak_task each) {
        if (each.unfinished()) edges.follow(each, edge_kind::data);
      });
    }
  }
}

void place_internal(scheduler_core& scheduler, task_record& task, const task_record* parent) noexcept {
  task.takes_stream = task.kind->is_native();  // as a copy does
  task.where = task.takes_stream ? placement::gpu : placement::cpu;
  task.why = reason::asked_for;
  if (scheduler.observer != nullptr) retry_on_oom([&] { scheduler.observer->submitted(task, parent); });
}

// One task on its way into the calling thread's scope.
class submission {
 public:
  submission(scheduler_core& scheduler, task_record& task, const modifiers& extra)
      : scheduler_(scheduler), task_(task), extra_(extra), self_(submitting_worker(scheduler)), wants_(task) {}

  // Everything that may refuse the task, ending with its admission.
  void admit(placement asked) {
    const task_record* const parent = self_ != nullptr ? children_of(*self_).enclosing : nullptr;
    if (extra_.any || scheduler_.observer != nullptr || (parent != nullptr && parent->extras != nullptr)) {
      introduce(scheduler_, task_, extra_, parent);
    }
    choose_place(scheduler_, task_, asked, views());
    if (scheduler_.offload->has_cached_memory()) [[unlikely]] {
      if (parent != nullptr) scheduler_.offload->fetch_for_child(views(), *parent);
      if (self_ != nullptr) check_child(parent);
      cached_ = scheduler_.offload->make_resident(task_, views(), parent);
    } else if (self_ != nullptr) {
      check_child(parent);
    }

    if (self_ != nullptr) {
      in_scope_ = std::unique_lock(self_->children->lock);
      if (is_in_resumed_coroutine(*self_)) {
        self_->children->admit_from_coroutine(task_);
      } else {
        self_->children->admit(task_);
      }
    } else if (scheduler_.outside.lock_unless_divided()) {
      in_scope_ = std::unique_lock(scheduler_.outside.lock, std::adopt_lock);
      check_limit_ = scheduler_.outside.admit(task_);
    } else {
      check_limit_ = in_lane_.emplace(scheduler_.outside, task_, views()).opened_epoch();
    }
    if (group_state* const members = group_of(task_)) members->enter();
    if (task_.kind->declare != nullptr || task_.extras != nullptr || extra_.any) task_.list();
  }

  void leave_scope() {
    if (in_scope_) in_scope_.unlock();
    in_lane_.reset();
  }

  void release_locks() {
    leave_scope();
    if (cached_) cached_.unlock();
    if (crossing_scopes_) crossing_scopes_.unlock();
  }

  void link_and_start() {
    edge_builder edges(scheduler_, task_);
    try {
      if (tracker<weak_task>* const own = in_lane_ ? in_lane_->own_tracker() : nullptr) {
        edges.follow_views(*own, views());
      } else {
        edges.follow_views(home().views, views());
      }
      leave_scope();
      if (self_ != nullptr && !views().empty()) link_beyond_scope(*self_->children, views(), edges);
      if (extra_.any || !wants_.values.all().empty()) follow_handles(edges);
    } catch (...) {
      release_locks();
      withdraw_and_rethrow(task_, edges);
    }
    release_locks();
    edges.start();
    if (check_limit_ && worker_in(scheduler_) == nullptr) scheduler_.outside.throttle();
  }

 private:
  std::span<const viewed_range> views() const { return wants_.views.all(); }
  scope& home() const { return self_ != nullptr ? static_cast<scope&>(*self_->children) : scheduler_.outside; }

  [[gnu::noinline]] void follow_handles(edge_builder& edges) const {
    for (const handle& earlier : extra_.predecessors) edges.follow_handle(*earlier.record(), edge_kind::after);
    for (task_record* const earlier : wants_.values.all()) edges.follow_handle(*earlier, edge_kind::value);
  }

  void check_child(const task_record* parent) {
    if (scheduler_.observer != nullptr && parent != nullptr) {
      scheduler_.observer->check_child(task_, views(), *parent,
                                       !extra_.predecessors.empty() || !wants_.values.all().empty());
    }
    for (const handle& earlier : extra_.predecessors) refuse_cycle(*self_, task_, *earlier.record(), crossing_scopes_);
    for (task_record* const earlier : wants_.values.all()) refuse_cycle(*self_, task_, *earlier, crossing_scopes_);
  }

  scheduler_core& scheduler_;
  task_record& task_;
  const modifiers& extra_;
  worker* const self_;
  const task_accesses wants_;
  std::unique_lock<std::mutex> crossing_scopes_;
  std::unique_lock<std::mutex> cached_;
  std::unique_lock<spin_lock> in_scope_;
  std::optional<lane_entry> in_lane_;
  bool check_limit_ = false;
};

[[gnu::noinline]] bool admit_beside_others(scheduler_core& scheduler, task_record& task) {
  outside_scope& home = scheduler.outside;
  if (!home.lock_unless_divided()) return lane_entry(home, task, {}).opened_epoch();
  const std::lock_guard lock(home.lock, std::adopt_lock);
  return home.admit(task);
}

[[gnu::noinline]] void submit_with_edges(scheduler_core& scheduler, task_record& task, placement asked,
                                         const modifiers& extra) {
  bool admitted = false;
  try {
    submission entering(scheduler, task, extra);
    entering.admit(asked);
    admitted = true;
    entering.link_and_start();
  } catch (...) {
    if (admitted) throw;
    discard_and_rethrow(task);  // with no lock held, since the task's destructors may submit
  }
}

[[gnu::noinline]] void follow_across_lanes(outside_scope& home, edge_builder& edges,
                                           std::span<const viewed_range> views) {
  edges.follow_views(home.views, views);
}

// What a submission comes to for a task from outside that has views, and nothing else that concerns the scheduler.
[[gnu::flatten, gnu::noinline]] void submit_with_views(scheduler_core& scheduler, task_record& task, placement asked,
                                                       const modifiers& extra) {
  outside_scope& home = scheduler.outside;
  task_accesses wants;
  try {
    task.kind->declare(task.payload(), wants);
  } catch (...) {
    discard_and_rethrow(task);
  }
  if (!wants.values.all().empty()) return submit_with_edges(scheduler, task, asked, extra);

  const std::span<const viewed_range> views = wants.views.all();
  std::optional<lane_entry> in_lane;
  bool check_limit = false;
  try {
    choose_place(scheduler, task, asked, views);
    if (home.lock_unless_divided()) [[likely]] {
      std::unique_lock lock(home.lock, std::adopt_lock);
      check_limit = home.admit(task);
      lock.release();
    } else {
      check_limit = in_lane.emplace(home, task, views).opened_epoch();
    }
  } catch (...) {
    discard_and_rethrow(task);
  }
  task.list();

  const auto unlock = [&] {
    if (!in_lane) home.lock.unlock();
    in_lane.reset();
  };
  edge_builder edges(scheduler, task);
  try {
    if (tracker<weak_task>* const users = in_lane ? in_lane->own_tracker() : &home.views.undivided()) [[likely]] {
      edges.follow_views(*users, views);
    } else {
      follow_across_lanes(home, edges, views);
    }
  } catch (...) {
    unlock();
    withdraw_and_rethrow(task, edges);
  }
  unlock();
  edges.start();
  if (check_limit) home.throttle();
}

[[gnu::noinline]] void start_unplaced(scheduler_core& scheduler, task_record& task) { start_ready(scheduler, task); }

[[gnu::noinline]] void submit_observed(scheduler_core& scheduler, task_record& task, placement asked,
                                       const modifiers& extra) {
  std::optional<observed_span> traced;
  if (this_worker == nullptr) traced.emplace(span_kind::submit, &scheduler);
  submit_with_edges(scheduler, task, asked, extra);
}

[[gnu::noinline]] void submit_dependent(scheduler_core& scheduler, task_record& task, placement asked,
                                        const modifiers& extra) {
  if (scheduler.observer != nullptr) return submit_observed(scheduler, task, asked, extra);
  const bool has_only_views =
      !extra.any && this_worker == nullptr && task.kind->declare != nullptr && !scheduler.offload->has_cached_memory();
  if (has_only_views) return submit_with_views(scheduler, task, asked, extra);
  submit_with_edges(scheduler, task, asked, extra);
}

}  // namespace

bool would_close_cycle(const worker& self, task_record& earlier, std::unique_lock<std::mutex>& turn) {
  if (!earlier.lock()) return false;
  const bool is_sibling = &scope_of(earlier) == self.children;
  earlier.unlock();
  if (is_sibling) return false;
  if (!turn) turn = std::unique_lock(crossing_scopes);
  return would_wait_for(earlier, *self.current);
}

void choose_place(scheduler_core& scheduler, task_record& task, placement asked, std::span<const viewed_range> views) {
  task.where = asked;
  task.why = reason::asked_for;
  if (asked == placement::cpu) return;
  if (asked == placement::gpu || !standing.try_place(task, views, scheduler.offload->memory_key()))
    scheduler.offload->admit(task, asked, views);
}

void introduce(scheduler_core& scheduler, task_record& task, const modifiers& extra, const task_record* parent) {
  annotate(task, extra, parent);
  if (scheduler.observer != nullptr) scheduler.observer->submitted(task, parent);
}

void declare_view(task_accesses& sink, unsigned argument, const volatile void* data, std::size_t bytes, access mode) {
  if (bytes != 0) sink.views.push_back({byte_range::of(data, bytes), mode, argument});
}

void declare_value(task_accesses& sink, task_record& producer) { sink.values.push_back(&producer); }

[[gnu::flatten]] void submit(scheduler_core& scheduler, task_record& task, placement asked, const modifiers& extra) {
  const party thread = known_thread;  // a thread's first submission goes the long way, and learns it
  const bool independent = task.kind->declare == nullptr && !extra.any && this_worker == nullptr &&
                           scheduler.observer == nullptr && thread != 0;
  if (!independent) return submit_dependent(scheduler, task, asked, extra);
  bool check_limit = false;
  try {
    choose_place(scheduler, task, asked, {});
    // If the scope is divided in between, the lock still does for a task without views.
    if (!scheduler.outside.is_divided() && scheduler.outside.lock.try_lock_at_once()) [[likely]] {
      const std::lock_guard lock(scheduler.outside.lock, std::adopt_lock);
      check_limit = scheduler.outside.admit(task, thread);
    } else {
      check_limit = admit_beside_others(scheduler, task);
    }
  } catch (...) {
    discard_and_rethrow(task);
  }
  task.pending.store(0, relaxed);
  if (task.is_bound_for_device()) {
    scheduler.offload->send_new(task);
  } else if (task.where == placement::cpu) {
    make_ready(scheduler, task);
  } else {
    start_unplaced(scheduler, task);
  }
  if (check_limit) scheduler.outside.throttle();
}

void admit_unready(scheduler_core& scheduler, task_record& task, placement asked, const modifiers& extra) {
  try {
    submission(scheduler, task, extra).admit(asked);
  } catch (...) {
    discard_and_rethrow(task);
  }
  task.pending.store(0, relaxed);
}

void submit_child(scheduler_core& scheduler, task_record& task, std::string_view name,
                  std::span<task_record* const> earlier, std::span<const viewed_range> views) {
  try {
    child_scope& home = children_of(*this_worker);
    give_name(task, name);
    introduce(scheduler, task, {}, home.enclosing);
    const std::lock_guard lock(home.lock);
    home.admit(task);
  } catch (...) {
    discard_and_rethrow(task);
  }
  edge_builder edges(scheduler, task);
  if (!views.empty()) {
    child_scope& home = *this_worker->children;
    const std::lock_guard lock(home.lock);
    task.list();
    retry_on_oom([&] { edges.follow_views(home.views, views); });
  }
  for (task_record* const each : earlier) retry_on_oom([&] { edges.follow_handle(*each, edge_kind::after); });
  edges.start();
}

handle submit_internal_record(scheduler_core& scheduler, task_record& task, std::span<const weak_task> earlier,
                              std::span<const viewed_range> views) noexcept {
  place_internal(scheduler, task, nullptr);
  edge_builder edges(scheduler, task);
  {
    outside_scope& home = scheduler.outside;
    const std::lock_guard lock(home.lock);
    retry_on_oom([&] { home.admit(task); });
    task.list();
    if (home.is_divided()) home.views.keep_locks();
    retry_on_oom([&] { edges.follow_views(home.views, views); });
    if (home.is_divided()) home.views.release_locks();
  }
  for (const weak_task& each : earlier) retry_on_oom([&] { edges.follow(each, edge_kind::data); });
  edges.start();
  return handle(&task);
}

void submit_internal_child(scheduler_core& scheduler, task_record& task) noexcept {
  worker& self = *this_worker;
  child_scope& home = *self.children;
  const task_accesses wants = retry_on_oom([&] { return task_accesses(task); });
  place_internal(scheduler, task, home.enclosing);
  edge_builder edges(scheduler, task);
  {
    const std::lock_guard lock(home.lock);
    if (is_in_resumed_coroutine(self)) {
      home.admit_from_coroutine(task);
    } else {
      home.admit(task);
    }
    task.list();
    retry_on_oom([&] { edges.follow_views(home.views, wants.views.all()); });
  }
  retry_on_oom([&] { link_beyond_scope(home, wants.views.all(), edges); });
  edges.start();
  drop_handle(task);
}

child_scope& own_children() { return children_of(*this_worker); }

scope* current_scope(scheduler_core& scheduler) {
  worker* const self = submitting_worker(scheduler);
  if (self == nullptr) return &scheduler.outside;
  return current_join_site() != nullptr ? &children_of(*self) : self->children;
}

bool is_in_resumed_coroutine(const worker& self) {
  return self.children != nullptr && self.children->parent != self.current;
}

void collect_conflicts(scope& in, const viewed_range& view, std::vector<weak_task>& users) {
  const std::lock_guard lock(in.lock);
  in.views.for_each_conflict(view, [&](weak_task each) {
    if (each.unfinished()) users.push_back(each);
  });
}

}  // namespace tandem::detail
