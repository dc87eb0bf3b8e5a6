#include "scheduler/core/finisher.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/delivery.hpp"
#include "scheduler/core/execute.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/task/group_state.hpp"

namespace tandem::detail {
namespace {

bool ran_on_device(const task_record& task) {
  const std::uint16_t slot = task.slot.load(relaxed);
  return slot == task_record::ran_on_device || slot == task_record::failed_on_device;
}

bool has_destructors(const job& task) {
  return task.kind->destroy_call != nullptr || task.kind->destroy_result != nullptr;
}

[[gnu::cold, gnu::noinline]] void inherit_poisoned_bytes(task_record& task) {
  for (scope* at = &scope_of(task); at != nullptr && !task.has_failed(); at = at->earlier) {
    if (at->errors.empty()) continue;
    const auto find_poisoner = [&] { return at->errors.poisoner_of(task_accesses(task).views.all(), task.stamp); };
    if (failure_ref cause = retry_on_oom(find_poisoner)) task.fail_with(std::move(cause));
  }
}

// Returns whether the task is to be skipped. A core does the skipping, whatever the task's place.
inline bool is_skipped(scheduler_core& scheduler, task_record& task) {
  if (scheduler.error_logs_in_use.load(relaxed) != 0) [[unlikely]]
    inherit_poisoned_bytes(task);
  heed_cancellation(task);
  return task.has_failed();
}

// Returns `anywhere` for a task that the cores and the devices should both be offered.
[[gnu::noinline]] placement weigh_destination(scheduler_core& scheduler, task_record& task) {
  if (is_skipped(scheduler, task) || task.kind->starts_on_core) return placement::cpu;
  return task.where == placement::cpu ? placement::cpu : scheduler.offload->destination(task);
}

// A task that has only just been placed needs no second look at its device.
inline placement destination(scheduler_core& scheduler, task_record& task, bool is_new = false) {
  const bool is_settled =
      is_new ? task.where != placement::anywhere : task.where == placement::cpu || task.why <= reason::forced;
  const bool is_plain = is_settled && task.extras == nullptr && !task.kind->starts_on_core && !task.has_failed();
  return is_plain && scheduler.error_logs_in_use.load(relaxed) == 0 ? placement(task.where)
                                                                    : weigh_destination(scheduler, task);
}

void enqueue_for_cores(scheduler_core& scheduler, task_record& task, placement where) {
  assert(where != placement::gpu);
  const priority level = urgency_of(task);
  task.pending.store(task_record::claimable, release);  // pairs with task_record::claim()
  worker* const self = worker_in(scheduler);
  if (level != priority::normal) [[unlikely]] {
    scheduler.threads.push_ranked(task, level, self != nullptr && self->current != nullptr);
  } else if (where == placement::anywhere) {
    scheduler.threads.for_anywhere.push(&task);
    scheduler.offload->notify_devices();
  } else if (self != nullptr) {
    self->jobs.push(&task, seq_cst);
  } else if (!task.kind->loop || !scheduler.threads.keep_for_waiter(task)) {
    scheduler.threads.for_cores.push_to_own_side(&task);
  }
  scheduler.threads.notify_work();
}

inline void enqueue(scheduler_core& scheduler, task_record& task, placement where) {
  if (where != placement::gpu) return enqueue_for_cores(scheduler, task, where);
  scheduler.offload->send(task);
}

// The earliest untaken error of the children fails the parent, and the others wait in the parent's scope.
void inherit_errors(task_record& parent, child_scope& children) {
  std::vector<failure_ref> untaken = take_unheard(children);
  if (untaken.empty()) return;
  for (failure_ref& each : untaken) {
    if (each->is_cancellation() && is_cancelled(parent)) each = cancellation_of(parent);
  }
  parent.fail_with(untaken.front());
  if (failure& own = **parent.outcome.load(acquire); own.origin() != 0 && !own.delivered()) {
    own.set_origin(parent.weak().identity);
  }
  error_log& log = scope_of(parent).errors;
  log.add(*parent.outcome.load(acquire), order_of(parent));
  for (const failure_ref& each : untaken) log.add(each, order_of(parent));
}

[[gnu::noinline]] void finish_alone(scheduler_core& scheduler, task_record& task) {
  finisher(scheduler, finisher::role::polls).finish(task);
}

}  // namespace

void make_ready(scheduler_core& scheduler, task_record& task) {
  if (ran_on_device(task)) [[unlikely]]
    return finish_alone(scheduler, task);
  enqueue(scheduler, task, destination(scheduler, task));
}

void start_ready(scheduler_core& scheduler, task_record& task) {
  task.pending.store(0, relaxed);
  const placement where = destination(scheduler, task, true);
  if (where == placement::gpu) return scheduler.offload->send_new(task);
  enqueue_for_cores(scheduler, task, where);
}

void queue_behind_others(scheduler_core& scheduler, task_record& task) {
  task.pending.store(task_record::claimable, release);  // pairs with task_record::claim()
  const priority level = urgency_of(task);
  if (level == priority::normal) {
    scheduler.threads.for_cores.push(&task);
  } else {
    scheduler.threads.push_ranked(task, level, false);
  }
  scheduler.threads.notify_work();
}

void queue_before_others(scheduler_core& scheduler, task_record& task) {
  task.pending.store(task_record::claimable, release);  // pairs with task_record::claim()
  scheduler.threads.push_ranked(task, priority::high, true);
  scheduler.threads.notify_work();
}

void inherit_failure(task_record& later, const task_record& earlier, edge_kind kind) {
  const failure_ref& cause = *earlier.outcome.load(acquire);
  if (cause->holds_back(later.stamp)) {
    later.fail_with(cause);
  } else if (kind == edge_kind::value) {
    // The error was delivered, but there is still no value. This skip needs reporting in its own right.
    later.fail_with(retry_on_oom(
        [&] { return std::make_shared<failure>(cause->cause(), cause->task(), cause->is_cancellation()); }));
  }
}

inline void finisher::count_finished(epoch& in) {
  if (&in != owed_to_) flush();
  owed_to_ = &in;
  ++owed_;
}

// Most small tasks come from outside, succeed, own nothing, and were dropped by their submitter.
inline bool finisher::finish_if_plain(task_record& task) {
  epoch& group = *task.counted_in;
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
      retry_on_oom([&] { submit_internal(scheduler_, {}, finish_parent); });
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
  assert(!task.is_finished());
  epoch& group = *task.counted_in;
  scope& home = group.home;
  const failure_ref* const cause = task.is_withdrawn() ? nullptr : task.outcome.load(acquire);
  if (cause != nullptr) [[unlikely]]
    log_failure(task, *cause);
  if (scheduler_.observer != nullptr) scheduler_.observer->finished(task);
  destroy_call(task);

  task.close();
  task.successors.for_each([&](edge each) { release_successor(task, each); });
  task.successors.clear();
  if (group_state* const members = group_of(task)) members->leave(task, cause);
  task.drop(task_record::one_hold);

  if (home.parent != nullptr) return group.unfinished.count_down(1) == 0 ? static_cast<child_scope*>(&home) : nullptr;
  count_finished(group);
  return nullptr;
}

void finisher::release_successor(const task_record& from, edge link) {
  task_record& later = link.to();
  // Its submitter's core has its lines, and in a chain it is as long as the last.
  for (unsigned line = 1; line <= from.size_class; ++line)
    __builtin_prefetch(reinterpret_cast<const char*>(&later) + line * cache_line, 1);
  if (scheduler_.observer != nullptr) scheduler_.observer->released(later, from);
  if (link.kind() != edge_kind::data) {
    if (from.has_failed()) inherit_failure(later, from, link.kind());
    if (scheduler_core& other = scope_of(later).owner; &other != &scheduler_) {
      const scheduler_core::keep_alive kept(other);
      if (later.pending.fetch_sub(1, acq_rel) == 1) make_ready(other, later);
      return;
    }
  }
  if (later.pending.fetch_sub(1, acq_rel) != 1) return;
  if (ran_on_device(later)) return retry_on_oom([&] { already_ran_.push_back(&later); });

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
