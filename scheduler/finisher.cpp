#include "scheduler/finisher.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/group_state.hpp"
#include "scheduler/named_range.hpp"
#include "scheduler/submit.hpp"

namespace tandem::detail {
namespace {

bool ran_on_device(const task_record& task) {
  const std::uint16_t slot = task.slot.load(relaxed);
  return slot == task_record::ran_on_device || slot == task_record::failed_on_device;
}

bool has_destructors(const job& task) {
  return task.kind->destroy_call != nullptr || task.kind->destroy_result != nullptr;
}

[[gnu::cold, gnu::noinline]] void inherit_spoiled_bytes(task_record& task) {
  error_log& log = scope_of(task).errors;
  if (task.has_failed() || log.empty()) return;
  if (failure_ref cause = insist([&] { return log.spoiler_of(needs(task).views.all(), task.stamp); }))
    task.fail_with(std::move(cause));
}

// Returns whether the task is to be skipped. A core does the skipping, whatever the task's place.
inline bool is_doomed(engine& scheduler, task_record& task) {
  if (scheduler.error_logs_in_use.load(relaxed) != 0) [[unlikely]]
    inherit_spoiled_bytes(task);
  heed_cancellation(task);
  return task.has_failed();
}

// Returns `anywhere` for a task that the cores and the devices should both be offered.
[[gnu::noinline]] placement weigh_destination(engine& scheduler, task_record& task) {
  if (is_doomed(scheduler, task) || task.kind->loop) return placement::cpu;
  if (task.where == placement::anywhere) return scheduler.placer.place_ready(task);
  if (task.where == placement::gpu && task.may_fall_back() && scheduler.devices.agent_for(task).broken()) [[unlikely]] {
    task.why = reason::no_device;
    task.where = placement::cpu;
  }
  return task.where;
}

inline placement destination(engine& scheduler, task_record& task) {
  const bool is_plain = (task.where == placement::cpu || task.why == reason::asked_for) && task.notes == nullptr &&
                        !task.kind->loop && !task.has_failed();
  return is_plain && scheduler.error_logs_in_use.load(relaxed) == 0 ? placement(task.where)
                                                                    : weigh_destination(scheduler, task);
}

void enqueue_for_cores(engine& scheduler, task_record& task, placement where) {
  const priority level = urgency_of(task);
  task.pending.store(task_record::claimable, release);  // pairs with task_record::claim()
  worker* const self = worker_in(scheduler);
  if (level != priority::normal) [[unlikely]] {
    scheduler.threads.push_ranked(task, level, self != nullptr && self->current != nullptr);
  } else if (where == placement::anywhere) {
    scheduler.threads.for_anywhere.push(&task);
    scheduler.devices.rouse();
  } else if (self != nullptr) {
    self->jobs.push(&task, seq_cst);
  } else {
    scheduler.threads.for_cores.push(&task);
  }
  scheduler.threads.announce();
}

inline void enqueue(engine& scheduler, task_record& task, placement where) {
  if (where != placement::gpu) return enqueue_for_cores(scheduler, task, where);
  task.kind->is_native() ? scheduler.natives.send(task) : scheduler.devices.agent_for(task).send(task);
}

// The earliest untaken error of the children fails the parent, and the others wait in the parent's scope.
void inherit_errors(task_record& parent, child_scope& children) {
  std::vector<failure_ref> untaken = children.errors.take_undelivered();
  if (untaken.empty()) return;
  for (failure_ref& each : untaken) {
    if (each->is_cancellation() && is_cancelled(parent)) each = cancellation_of(parent);
  }
  parent.fail_with(untaken.front());
  error_log& log = scope_of(parent).errors;
  log.add(*parent.outcome.load(acquire), order_of(parent));
  for (const failure_ref& each : untaken) log.add(each, order_of(parent));
}

// A loop has events of its own.
void trace_if_it_ran(tracer& trace, task_record& task) {
  if (task.kind->counted && task.notes != nullptr && task.notes->traced.ended != clock::time_point{}) {
    trace.add(task, task.notes->traced);
  }
}

[[gnu::noinline]] void finish_alone(engine& scheduler, task_record& task) {
  finisher(scheduler, finisher::role::polls).finish(task);
}

}  // namespace

void make_ready(engine& scheduler, task_record& task) {
  if (ran_on_device(task)) [[unlikely]]
    return finish_alone(scheduler, task);
  enqueue(scheduler, task, destination(scheduler, task));
}

void queue_behind_others(engine& scheduler, task_record& task) {
  task.pending.store(task_record::claimable, release);  // pairs with task_record::claim()
  const priority level = urgency_of(task);
  level == priority::normal ? scheduler.threads.for_cores.push(&task)
                            : scheduler.threads.push_ranked(task, level, false);
  scheduler.threads.announce();
}

void inherit_failure(task_record& later, const task_record& earlier, edge_kind kind) {
  const failure_ref& cause = *earlier.outcome.load(acquire);
  if (cause->holds_back(later.stamp)) {
    later.fail_with(cause);
  } else if (kind == edge_kind::value) {
    // The error was delivered, but there is still no value. This skip needs reporting in its own right.
    later.fail_with(
        insist([&] { return std::make_shared<failure>(cause->cause(), cause->task(), cause->is_cancellation()); }));
  }
}

inline void finisher::count_finished(cohort& group) {
  if (&group != owed_to_) flush();
  owed_to_ = &group;
  ++owed_;
}

// Most small tasks come from outside, succeed, own nothing, and were dropped by their submitter.
inline bool finisher::finish_if_plain(task_record& task) {
  cohort& group = *task.counted_in;
  const bool plain = task.references.load(acquire) == task_record::one_hold && task.owns_nothing() &&
                     (&group == owed_to_ || group.home.parent == nullptr);
  if (!plain || !task.recycle_if_unfollowed()) return false;
  count_finished(group);
  return true;
}

void finisher::finish(task_record& task, child_scope* children) {
  if (children != nullptr || !finish_if_plain(task)) finish_with_consequences(task, children);
}

[[gnu::noinline]] void finisher::finish_with_consequences(task_record& task, child_scope* children) {
  for (task_record* at = &task;;) {
    if (children != nullptr) {
      inherit_errors(*at, *children);
      delete children;
    }
    children = finish_one(*at);
    if (children != nullptr && role_ == role::polls && has_destructors(*children->parent)) {
      const auto finish_parent = [&scheduler = scheduler_, orphaned = std::exchange(children, nullptr)] {
        finisher(scheduler, role::queues_all).finish(*static_cast<task_record*>(orphaned->parent), orphaned);
      };
      insist([&] { submit_chore(scheduler_, {}, finish_parent); });
    }
    if (children != nullptr) {
      at = static_cast<task_record*>(children->parent);
    } else if (!already_ran_.empty()) {
      at = already_ran_.back();
      already_ran_.pop_back();
    } else {
      return;
    }
  }
}

// Returns the task's scope if that leaves its parent with nothing more to wait for.
child_scope* finisher::finish_one(task_record& task) {
  cohort& group = *task.counted_in;
  scope& home = group.home;
  const failure_ref* const cause = task.is_withdrawn() ? nullptr : task.outcome.load(acquire);
  if (cause != nullptr) [[unlikely]] {
    insist([&] { home.errors.add(*cause, order_of(task), needs(task).views.all()); });
  }
  if (scheduler_.trace) trace_if_it_ran(*scheduler_.trace, task);
  end_range(scheduler_.profiler, task);
  task.destroy_call();

  task.close();
  task.successors.for_each([&](edge each) { release_successor(task, each); });
  task.successors.clear();
  if (group_state* const members = group_of(task)) members->leave(cause);
  task.drop(task_record::one_hold);

  if (home.parent != nullptr) return group.unfinished.count_down(1) == 0 ? static_cast<child_scope*>(&home) : nullptr;
  count_finished(group);
  return nullptr;
}

void finisher::release_successor(const task_record& from, edge link) {
  task_record& later = link.to();
  if (scheduler_.trace) note_wait(later, from);
  if (link.kind() != edge_kind::data) {
    if (from.has_failed()) inherit_failure(later, from, link.kind());
    if (engine& other = scope_of(later).owner; &other != &scheduler_) {
      const engine::visit staying(other);
      if (later.pending.fetch_sub(1, acq_rel) == 1) make_ready(other, later);
      return;
    }
  }
  if (later.pending.fetch_sub(1, acq_rel) != 1) return;
  if (ran_on_device(later)) return insist([&] { already_ran_.push_back(&later); });

  const placement where = destination(scheduler_, later);
  if (role_ == role::runs_next && next_ == nullptr && where != placement::gpu &&
      urgency_of(later) == priority::normal) {
    next_ = &later;
  } else {
    enqueue(scheduler_, later, where);
  }
}

[[gnu::flatten]] void finisher::take_back(std::span<task_record* const> tasks) {
  for (task_record* const task : tasks) {
    if (task->slot.load(relaxed) != task_record::ran_on_device || task->pending.load(acquire) != 1 ||
        !finish_if_plain(*task)) {
      take_back(*task);
    }
  }
}

[[gnu::noinline]] void finisher::take_back(task_record& task) {
  // Once a task has run, its count can only fall: if just the device's share is left, nobody else will touch it.
  const bool ran = ran_on_device(task);
  if ((!ran || task.pending.load(acquire) != 1) && task.pending.fetch_sub(1, acq_rel) != 1) return;
  if (ran_on_device(task)) return finish(task);
  enqueue(scheduler_, task, destination(scheduler_, task));
}

}  // namespace tandem::detail
