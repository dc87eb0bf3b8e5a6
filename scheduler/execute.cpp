#include "scheduler/execute.hpp"

#include "scheduler/check.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/finisher.hpp"
#include "scheduler/group_state.hpp"
#include "scheduler/named_range.hpp"

#include <tandem/group.hpp>

namespace tandem::detail {
namespace {

void call_body(task_record& task) {
  try {
    checking ? run_checked(task) : task.kind->run(task.payload());
  } catch (const cancelled&) {
    heed_cancellation(task);
    task.fail_with(std::current_exception());
  } catch (...) {
    task.fail_with(std::current_exception());
  }
}

[[gnu::noinline]] void call_body_timed(worker& self, task_record& task, task_costs* learner) {
  if (task.notes != nullptr) {
    // The submitter's core has these lines, and the task's own time can hide their journey.
    __builtin_prefetch(&task.notes->traced, 1);
    __builtin_prefetch(&task.notes->traced.place, 1);
  }
  const clock::time_point begun = clock::now();
  call_body(task);
  const clock::time_point ended = clock::now();
  if (learner != nullptr && !task.has_failed()) learner->add_core_sample(ended - begun, ended);
  if (self.owner.trace) note_run_on_core(task, begun, ended);
}

void run_body(worker& self, task_record& task) {
  if (!task.kind->counted) return call_body(task);
  task_costs* const costs = task.costs();
  const bool sampled =
      costs != nullptr && (task.why == reason::trial || costs->wants_core_sample(self.tasks_run.read()));
  sampled || self.owner.trace ? call_body_timed(self, task, sampled ? costs : nullptr) : call_body(task);
  self.tasks_run.add();
}

[[gnu::noinline]] void run_body_in_range(worker& self, task_record& task) {
  const named_range shown(self.owner.profiler, task);
  run_body(self, task);
}

void run_task(worker& self, task_record& task, finisher& after) {
  job* const outer = std::exchange(self.current, &task);
  child_scope* const outer_children = std::exchange(self.children, nullptr);
  heed_cancellation(task);
  if (!task.has_failed()) is_shown(self.owner.profiler, task) ? run_body_in_range(self, task) : run_body(self, task);
  child_scope* const children = std::exchange(self.children, outer_children);
  self.current = outer;
  self.tasks_finished.add();
  if (children == nullptr || children->let_go()) after.finish(task, children);
}

void run_branch(worker& self, branch& stolen) {
  stolen.runner.store(&self, release);  // pairs with the acquire in help_with()
  job* const outer = std::exchange(self.current, &stolen);
  try {
    run_in_own_scope(self, stolen.body);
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

}  // namespace

void run_until_dry(worker& self, job& first) {
  pool& threads = self.owner.threads;
  finisher after(self.owner, finisher::role::runs_next);
  for (job* queued = &first; queued != nullptr;) {
    if (queued->kind == nullptr || static_cast<task_record*>(queued)->claim_from_queue()) run(self, *queued, after);
    while (task_record* const released = after.take_next()) {
      if (threads.crowded() || threads.has_urgent()) return make_ready(self.owner, *released);
      run(self, *released, after);
    }
    if (threads.crowded()) return;
    queued = threads.take_urgent();
    if (queued == nullptr) queued = self.jobs.pop();
    if (queued == nullptr) queued = threads.take_shared(self);
  }
}

void run_nested(worker& self, job& next) {
  finisher after(self.owner, finisher::role::queues_all);
  run(self, next, after);
}

const task_record* enclosing_task() {
  const job* at = this_worker != nullptr ? this_worker->current : nullptr;
  while (at != nullptr && at->kind == nullptr) at = static_cast<const branch*>(at)->parent;
  return static_cast<const task_record*>(at);
}

void throw_task_failure(const char* why) {
  const task_record* const task = enclosing_task();
  throw task != nullptr ? failure_of(*speaking_for::speaker_in(task), why) : error(why);
}

}  // namespace tandem::detail
