#include "scheduler/core/execute.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/finisher.hpp"
#include "scheduler/core/observed_span.hpp"
#include "scheduler/core/wait_graph.hpp"
#include "scheduler/costs/task_costs.hpp"
#include "scheduler/task/group_state.hpp"

#include <tandem/group.hpp>

namespace tandem::detail {
namespace {

void call_body(observer* watching, task_record& task) {
  try {
    if (watching != nullptr) [[unlikely]] {
      watching->run(task);
    } else {
      task.kind->run(task.payload());
    }
  } catch (const cancelled&) {
    heed_cancellation(task);
    task.fail_with(std::current_exception());
  } catch (...) {
    task.fail_with(std::current_exception());
  }
}

[[gnu::noinline]] void call_body_timed(worker& self, task_record& task, task_costs& learner) {
  self.time_spent_waking = {};
  const clock::time_point begun = clock::now();
  call_body(self.owner.observer, task);
  const clock::time_point ended = clock::now();
  if (task.has_failed() || task.why == reason::split) return;
  learner.add_core_sample(ended - begun - self.time_spent_waking, ended);
}

void run_body(worker& self, task_record& task) {
  observer* const watching = self.owner.observer;
  if (!task.kind->counted) return call_body(watching, task);
  task_costs* const costs = task.costs();
  if (costs != nullptr && (task.why == reason::trial || costs->wants_core_sample(self.tasks_run.read()))) {
    call_body_timed(self, task, *costs);
  } else {
    call_body(watching, task);
  }
  self.tasks_run.add();
}

void run_task(worker& self, task_record& task, finisher& after) {
  job* const outer = std::exchange(self.current, &task);
  child_scope* const outer_children = std::exchange(self.children, nullptr);
  heed_cancellation(task);
  if (!task.has_failed()) run_body(self, task);
  if (self.children != nullptr && self.children->has_loans) [[unlikely]]
    self.owner.offload->close_loans();
  child_scope* const children = std::exchange(self.children, outer_children);
  self.current = outer;
  self.tasks_finished.add();
  if (children != nullptr) after.note_generation(children->generation);
  if (children == nullptr || children->let_go()) after.finish(task, children);
}

[[gnu::noinline]] void run_observed_branch(worker& self, branch& stolen) {
  observed_span traced(span_kind::part, &self.owner, enclosing_task());
  if (self.is_loop_visit(stolen)) traced.discard();  // the loop knows its task, and reports this
  run_in_own_scope(self, stolen.body);
}

void run_branch(worker& self, branch& stolen) {
  stolen.runner.store(&self, release);  // pairs with the acquire in help_with()
  job* const outer = std::exchange(self.current, &stolen);
  try {
    if (self.owner.observer != nullptr) [[unlikely]] {
      run_observed_branch(self, stolen);
    } else {
      run_in_own_scope(self, stolen.body);
    }
  } catch (...) {
    stolen.error = std::current_exception();
  }
  self.current = outer;
  stolen.unfinished.count_down(1);
}

void run(worker& self, job& next, finisher& after) {
  after.before(next);
  if (next.kind == nullptr) return run_branch(self, static_cast<branch&>(next));
  run_task(self, static_cast<task_record&>(next), after);
}

bool others_are_ready(const worker& self) {
  const pool& threads = self.owner.threads;
  return !self.jobs.empty() || threads.for_cores.rough_size() + threads.for_anywhere.rough_size() != 0 ||
         !threads.for_waiter.is_empty();
}

// A thread runs the newest of its own jobs first, so a chain would keep it from all others. This puts its jobs behind
// those that are shared, oldest first.
[[gnu::noinline]] void give_way(worker& self) {
  pool& threads = self.owner.threads;
  if (threads.for_anywhere.rough_size() != 0) {
    if (job* const oldest = threads.for_anywhere.take_one()) threads.for_cores.push(oldest);
  }
  while (!self.jobs.empty()) {
    if (job* const oldest = self.jobs.steal()) threads.for_cores.push(oldest);
  }
  threads.for_cores.end_quiet_time();
  threads.notify_work();
}

}  // namespace

void run_until_dry(worker& self, job& first) {
  assert(this_worker == &self && self.suspended == nullptr);
  pool& threads = self.owner.threads;
  finisher after(self.owner, finisher::role::runs_next);
  for (job* queued = &first; queued != nullptr;) {
    if (queued->kind == nullptr || static_cast<task_record*>(queued)->claim_from_queue()) run(self, *queued, after);
    while (task_record* const released = after.take_next()) {
      if (threads.oversubscribed() || threads.has_urgent()) return make_ready(self.owner, *released);
      after.note_link(*released);
      if (after.has_run_long()) [[unlikely]] {
        if (others_are_ready(self)) {
          make_ready(self.owner, *released);
          break;
        }
        after.restart_count();
      }
      run(self, *released, after);
    }
    if (threads.oversubscribed()) return;
    if (after.has_run_long()) [[unlikely]] {
      give_way(self);
      after.restart_count();
    }
    queued = threads.take_urgent(self);
    if (queued == nullptr) queued = self.jobs.pop();
    if (queued == nullptr) queued = threads.take_shared(self);
  }
}

void run_nested(worker& self, job& next) {
  assert(this_worker == &self);
  finisher after(self.owner, finisher::role::queues_all);
  run(self, next, after);
}

bool outside_wait::needs(task_record& task) const {
  return epoch_count != nullptr ? &task.counted_in->unfinished == epoch_count : is_needed_by(task, awaited);
}

void run_loops_needed_by(worker& self, task_record& first, outside_wait wait) {
  assert(this_worker == &self);
  finisher after(self.owner, finisher::role::runs_next);
  run(self, first, after);
  while (task_record* const released = after.take_next()) {
    if (!released->kind->loop || !wait.needs(*released)) return make_ready(self.owner, *released);
    run(self, *released, after);
  }
}

void destroy_call(task_record& task) noexcept {
  if (task.kind->destroy_call == nullptr || task.storage == payload_place::borrowed) return;
  const detach_task_context for_destructors_that_submit;
  task.kind->destroy_call(task.payload());
}

const task_record* enclosing_task() {
  const job* at = this_worker != nullptr ? this_worker->current : nullptr;
  while (at != nullptr && at->kind == nullptr) at = static_cast<const branch*>(at)->parent;
  return static_cast<const task_record*>(at);
}

void throw_task_failure(const char* why) {
  const task_record* const task = enclosing_task();
  throw task != nullptr ? failure_of(*error_label_scope::label_source(task), why) : error(why);
}

}  // namespace tandem::detail
