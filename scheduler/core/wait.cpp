#include "scheduler/core/wait.hpp"

#include "scheduler/core/blocking_region.hpp"
#include "scheduler/core/core.hpp"
#include "scheduler/core/delivery.hpp"
#include "scheduler/core/execute.hpp"
#include "scheduler/core/observed_span.hpp"
#include "scheduler/core/standing_placement.hpp"
#include "scheduler/core/tuning.hpp"
#include "scheduler/core/waiter_loops.hpp"
#include "scheduler/pool/spin_wait.hpp"
#include "scheduler/task/group_state.hpp"

#include <fmt/format.h>
#include <tandem/interruptible.hpp>

namespace tandem::detail {
namespace {

thread_local void (*check_for_interrupt)() = nullptr;

void count_wait() {
  ++waits_of_thread;
  standing.suspend();
}

// What a thread waits for: a task to finish, or a count to fall to `floor`.
struct awaited {
  awaited_id id;
  task_record* task = nullptr;
  latch* count = nullptr;
  std::uint32_t floor = 0;
  const branch* forked = nullptr;
  // Waits for a branch or for children may not throw: jobs that use the waiter's stack would be left running.
  bool may_throw = false;

  std::string label() const { return task != nullptr ? task->label() : std::string(what()); }

  // Describes a wait for a count.
  std::string_view what() const {
    return forked != nullptr ? "a branch of its join"
           : may_throw       ? "a group"
           : floor != 0      ? "its children"
                             : "every task from outside";
  }

  bool over() const { return task != nullptr ? task->is_finished() : count->count() <= floor; }

  void sleep(clock::duration limit) const {
    if (task != nullptr) return task->sleep_until_finished(limit);
    count->sleep_while_above(floor, limit);
  }
};

// A guard that lists the worker's current job as suspended in a wait.
class suspension {
 public:
  explicit suspension(worker& self) : self_(self), entry_{self.current, self.suspended} {
    self.suspended = &entry_;
    show(self.waits++, entry_.waiter);
  }
  suspension(const suspension&) = delete;
  suspension& operator=(const suspension&) = delete;
  ~suspension() {
    assert(self_.suspended == &entry_);
    show(--self_.waits, nullptr);
    self_.suspended = entry_.below;
  }

 private:
  void show(unsigned depth, const job* waiter) {
    if (depth < self_.outermost_waiters.size()) self_.outermost_waiters[depth] = waiter;
  }

  worker& self_;
  suspended_job entry_;
};

// Has a task that the caller has claimed skip its body. The runtime's own tasks must run, and do not recurse.
[[gnu::cold, gnu::noinline]] void refuse_stack_to(task_record& task) {
  if (!task.kind->counted && !task.kind->loop) return;
  task.fail_with(retry_on_oom([] { return std::make_exception_ptr(nested_too_deeply()); }));
}

// Runs a job from a queue if the waiter needs it, and otherwise leaves it to the other threads and returns false.
template <bool OutOfStack = false>
bool run_or_set_aside(worker& self, job& queued, const awaited& target) {
  auto* const task = queued.kind != nullptr ? static_cast<task_record*>(&queued) : nullptr;
  if (task != nullptr && !task->claim_from_queue()) return true;
  if (is_needed_by(queued, target.id)) {
    if (OutOfStack && task != nullptr) refuse_stack_to(*task);
    run_nested(self, queued);
    return true;
  }
  const priority level = task != nullptr ? urgency_of(*task) : priority::normal;
  if (task != nullptr) task->pending.store(task_record::claimable, release);
  pool& threads = self.owner.threads;
  if (level == priority::normal) {
    threads.for_cores.push_front(&queued);
  } else {
    threads.push_ranked(queued, level, true);
  }
  threads.notify_work();
  return false;
}

// Children whose priority is not normal are at the front of its queue, and not on the deque.
bool help_with_ranked(worker& self, const awaited& target) {
  pool& threads = self.owner.threads;
  return std::ranges::any_of(std::array{priority::high, priority::low}, [&](priority level) {
    job* const found = threads.ranked_waiting(level) != 0 ? threads.take_ranked(level) : nullptr;
    return found != nullptr && run_or_set_aside(self, *found, target);
  });
}

// What the thief of a branch has on its deque is nearly always part of that branch. If the thief itself waits for
// a branch, the same goes for that one's thief.
job* help_with(worker& self, const branch& forked) {
  worker* thief = forked.runner.load(acquire);
  if (self.waiting_for.load(relaxed) != thief) self.waiting_for.store(thief, release);
  for (unsigned hops = 0; thief != nullptr && hops < 8; ++hops, thief = thief->waiting_for.load(acquire)) {
    if (job* const found = thief->jobs.steal()) {
      self.steals.add();
      self.waiting_for.store(nullptr, relaxed);
      return found;
    }
  }
  return nullptr;
}

bool help_once(worker& self, const awaited& target, bool at_first) {
  if (target.task != nullptr && target.task->claim_in_place()) {
    run_nested(self, *target.task);
    return true;
  }
  if (at_first && target.forked == nullptr && help_with_ranked(self, target)) return true;
  job* found = self.jobs.pop();
  if (found == nullptr && target.forked != nullptr) found = help_with(self, *target.forked);
  if (found != nullptr) run_or_set_aside(self, *found, target);
  return found != nullptr;
}

// Tasks that were claimed in place leave their entries behind.
void drop_spent_entries(worker& self) {
  while (job* const newest = self.jobs.pop()) {
    auto* const task = newest->kind != nullptr ? static_cast<task_record*>(newest) : nullptr;
    if (task == nullptr || task->pending.load(relaxed) == task_record::claimable) {
      self.jobs.push(newest, seq_cst);
      return self.owner.threads.notify_work();
    }
    task->drop(task_record::one_hold);
  }
}

// A waiter with a deep stack leaves its jobs to another thread. If there can be none, it fails the tasks instead. To
// throw from the wait would not do, since they would go on recursing.
[[gnu::cold, gnu::noinline]] void fail_jobs_if_out_of_stack(worker& self, const awaited& target) {
  if (target.over() || self.owner.threads.has_fresh_stack()) return;
  if (target.task != nullptr && target.task->claim_in_place()) {
    refuse_stack_to(*target.task);
    run_nested(self, *target.task);
  }
  while (job* const newest = target.over() ? nullptr : self.jobs.pop()) run_or_set_aside<true>(self, *newest, target);
}

void help_and_poll(scheduler_core& scheduler, const awaited& target) {
  worker* helper = worker_in(scheduler);
  if (helper != nullptr && helper->stack_is_deep()) return fail_jobs_if_out_of_stack(*helper, target);
  if (helper == nullptr) scheduler.threads.for_cores.end_quiet_time();

  const bool awaits_device =
      target.task != nullptr && target.task->is_bound_for_device() && !scheduler.threads.saturated();
  const clock::duration outside =
      awaits_device ? clock::duration{tuning::device_wait_spin_time} : tuning::wait_spin_time;
  const clock::duration spin_time =
      helper != nullptr ? tuning::wait_spin_time : scheduler.threads.source().outside_spin_time(outside);
  spin_wait spin(spin_time, scheduler.threads.single_cpu());
  for (bool helped = true; !target.over();) {
    helped = helper != nullptr && help_once(*helper, target, helped);
    if (helped) {
      spin.restart();
    } else if (!scheduler.offload->poll() && !spin.pause()) {
      return;
    }
  }
}

std::string label_of_current_task() {
  const task_record* const task = enclosing_task();
  return task != nullptr ? task->label() : "a branch of a join";
}

// Every cycle includes a wait that may throw.
void sleep_as_worker(worker& self, scheduler_core& scheduler, const awaited& target) {
  pool& threads = self.owner.threads;
  const pool::blocked inactive(threads, self, target.forked != nullptr);
  blocking_region region(&scheduler);
  sleeping_waiter listed(target.id, target.task, target.what());

  clock::duration interval = tuning::first_wait_check;
  for (clock::time_point check_at = clock::now() + interval;;) {
    target.sleep(interval);
    if (target.over()) return;
    if (clock::now() < check_at) continue;
    region.look_for_stalls();
    if (!threads.ensure_progress() && target.may_throw) {
      throw error(
          fmt::format("{} cannot wait: thousands of tasks are waiting already, and no further thread can be "
                      "started; order them with views or .after instead of get()",
                      label_of_current_task()));
    }
    // The search may cover every pending task, so it waits for things to settle, though not for ever.
    const bool settled = !listed.others_have_moved() || interval == tuning::longest_wait_check;
    if (target.may_throw && interval >= tuning::first_cycle_check && settled &&
        retry_on_oom([&] { return listed.breaks_cycle(); })) {
      throw error(fmt::format("{} waits for {}, which cannot finish before it: the waits form a cycle",
                              label_of_current_task(), target.label()));
    }
    interval = std::min<clock::duration>(2 * interval, tuning::longest_wait_check);
    check_at = clock::now() + interval;
  }
}

void sleep_outside(scheduler_core* scheduler, const awaited& target) {
  const auto check = check_for_interrupt;
  const interruptible not_again(nullptr);
  blocking_region region(scheduler);
  while (!target.over()) {
    target.sleep(check != nullptr ? tuning::interrupt_check : region.patience());
    region.look_for_stalls();
    if (check != nullptr && !target.over()) check();
  }
}

// Runs nothing, since any job might outlast the deadline.
bool sleep_until(const awaited& target, clock::time_point deadline) {
  const observed_span traced(span_kind::wait, nullptr);
  worker* const self = this_worker;
  std::optional<pool::blocked> inactive;
  if (self != nullptr) inactive.emplace(self->owner.threads, *self);
  blocking_region region(nullptr);
  for (clock::time_point now; !target.over() && (now = clock::now()) < deadline;) {
    target.sleep(std::min<clock::duration>(deadline - now, tuning::first_cycle_check));
    if (self != nullptr) self->owner.threads.ensure_progress();
    region.look_for_stalls();
  }
  return target.over();
}

[[gnu::noinline]] void wait_outside(scheduler_core& scheduler, const awaited& target) {
  const latch* const epoch_count = target.id == &scheduler.outside ? target.count : nullptr;
  // A thread that runs a loop could not heed an interrupt.
  if (check_for_interrupt == nullptr) run_own_loops(scheduler, {target.id, epoch_count});
  if (target.over()) return;
  if (target.task != nullptr) scheduler.threads.source().try_run_on_caller(*target.task);
  help_and_poll(scheduler, target);
  if (!target.over()) sleep_outside(&scheduler, target);
}

void wait_for(scheduler_core& scheduler, const awaited& target) {
  count_wait();
  const serial_node::awaiting noted(target.id);
  const observed_span traced(target.forked != nullptr ? span_kind::join : span_kind::wait, &scheduler, target.task);
  // A task of one runtime may wait for another's: it helps in neither, and gives up its place in its own.
  worker* const self = this_worker;
  if (self == nullptr) return wait_outside(scheduler, target);
  const suspension waiting(*self);
  help_and_poll(scheduler, target);
  if (!target.over()) sleep_as_worker(*self, scheduler, target);
  if (target.task != nullptr) drop_spent_entries(*self);
}

}  // namespace

error nested_too_deeply() {
  return error(
      "joins and waits are nested too deeply: they have taken 1 GiB of stack, or all the threads that the system "
      "allows; is a recursion missing its base case?");
}

void await(task_record& task) {
  if (!task.lock()) return;
  scheduler_core& scheduler = scope_of(task).owner;
  std::optional<scheduler_core::keep_alive> kept;
  if (worker_in(scheduler) == nullptr) kept.emplace(scheduler);
  task.unlock();

  wait_for(scheduler, {.id = static_cast<job*>(&task), .task = &task, .may_throw = true});
}

void await(worker& self, branch& forked) {
  wait_for(self.owner, {.id = static_cast<job*>(&forked), .count = &forked.unfinished, .forked = &forked});
  self.waiting_for.store(nullptr, relaxed);
}

void await(scheduler_core& scheduler, latch& unfinished, std::uint32_t floor, awaited_id id) {
  if (unfinished.count() > floor) wait_for(scheduler, {.id = id, .count = &unfinished, .floor = floor});
}

bool await(group_state& members, clock::duration patience) {
  const awaited target{.id = &members, .count = &members.unfinished, .may_throw = true};
  if (target.over()) return true;
  count_wait();
  if (patience != forever) return sleep_until(target, clock::now() + patience);
  if (this_worker != nullptr) {
    wait_for(this_worker->owner, target);
    return true;
  }
  const serial_node::awaiting noted(target.id);
  const observed_span traced(span_kind::wait, nullptr);
  for (spin_wait spin(tuning::wait_spin_time, false); !target.over();) {
    if (!spin.pause()) sleep_outside(nullptr, target);
  }
  return true;
}

void await_children(worker& self) {
  if (self.children == nullptr) return;
  if (self.children->has_loans) self.owner.offload->close_loans();
  latch& unfinished = self.children->unfinished();
  await(self.owner, unfinished, 1, static_cast<scope*>(self.children));
  unfinished.forget_sleeper();
}

void note_end_of_wait() {
  const worker* const self = this_worker;
  if (self != nullptr && self->current != nullptr && self->owner.offload->has_made_loans()) [[unlikely]]
    self->owner.offload->recall_loans();
}

bool observe_finished(const task_record& task) {
  if (!task.is_finished()) {
    count_wait();
    return false;
  }
  if (const failure_ref* const cause = task.outcome.load(acquire)) (*cause)->note_seen();
  note_end_of_wait();
  return true;
}

void outlast_children() { await_children(*this_worker); }

void* await_payload(task_record* task) {
  if (task == nullptr) throw error("get() was called on a task<R> that refers to no task");
  await(*task);
  note_end_of_wait();
  if (task->has_failed()) throw_outcome_of(*task);
  return task->payload();
}

}  // namespace tandem::detail

namespace tandem {

interruptible::interruptible(void (*check)()) : outer_(std::exchange(detail::check_for_interrupt, check)) {}

interruptible::~interruptible() { detail::check_for_interrupt = outer_; }

}  // namespace tandem
