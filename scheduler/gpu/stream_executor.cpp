#include "scheduler/gpu/stream_executor.hpp"

#include "scheduler/core/finisher.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/gpu/devices.hpp"
#include "scheduler/gpu/fault_errors.hpp"
#include "scheduler/gpu/tuning.hpp"
#include "scheduler/task/group_state.hpp"

namespace tandem::detail {

stream_task stream_executor::take_on(task_record& task) {
  // One block of a task that is here only for its priority fits beside the workers.
  const gpu_kind& kind = *task.kind->gpu;
  const bool needs_room = !kind.is_copy() && (task.takes_stream || kind.grid != nullptr);
  const stream_task taken{&task, task.costs() != nullptr ? static_cast<std::int64_t>(occupancy(*task.costs())) : 0,
                          needs_room};
  task.device = 0;
  task.slot.store(task_record::with_stream_executor, relaxed);
  tasks_.fetch_add(1, relaxed);
  load_.fetch_add(taken.load, relaxed);
  return taken;
}

[[gnu::noinline]] void stream_executor::send(task_record& task) {
  task.pending.store(1, relaxed);
  const std::lock_guard lock(mutex_);
  const stream_task taken = take_on(task);
  retry_on_oom([&] { arrivals_.push_back(taken); });
  is_needed_ = true;
  arrived_.notify_one();
}

void stream_executor::take_arrivals() {
  if (!is_needed_) return;
  // The sender may not have let go yet, and waiting for it would put this thread to sleep.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  for (const stream_task& each : arrivals_) retry_on_oom([&] { ready(urgency_of(*each.task)).push_back(each); });
  arrivals_.clear();
  is_needed_ = false;
}

// Returns false unless the lane's first task is over.
bool stream_executor::hand_back_first(stream_lane& lane) {
  const std::optional<stream_lane::finished> over = lane.take_finished();
  if (!over) return false;
  const task_record& task = *over->job.task;
  if (over->gave_way && urgency_of(task) == priority::normal) let_low_task_pass();
  if (over->job.wants_room) --wanting_room_;
  follows_reduction_ = task.kind->gpu->grid != nullptr && task.kind->gpu->grid->reduces();
  tasks_run.add(over->tasks);
  hand_back(over->job, !over->ran          ? task_record::not_sent
                       : task.has_failed() ? task_record::failed_on_device
                                           : task_record::ran_on_device);
  return true;
}

// Hands back the tasks that are over. Returns whether there were any.
bool stream_executor::collect() {
  bool progress = false;
  try {
    charge_lanes();
    for (stream_lane& lane : lanes_) {
      if (broken_ || lane.is_calling()) continue;
      while (hand_back_first(lane)) progress = true;
      lane.heed_cancellation();
      lane.mark_if_neglected();
    }
  } catch (const std::exception& fault) {
    note_fault(fault.what());
  }
  take_arrivals();
  return (broken_ && abandon()) || progress;
}

// Admits a task to a lane and returns the lane, or null if no task can go anywhere.
stream_lane* stream_executor::choose_call() {
  if (broken_) return nullptr;
  for (std::size_t tried = 0; tried < lanes_.size(); ++tried) {
    const std::size_t index = (after_graph_ + tried) % lanes_.size();
    stream_lane& lane = lanes_[index];
    if (lane.is_calling()) continue;
    if (lane.is_idle()) {
      while (std::deque<stream_task>* const waiting = queue_for(lane)) {
        const stream_task next = waiting->front();
        waiting->pop_front();
        if (!is_cancelled(*next.task)) return admit(lane, next);
        refuse(next);
      }
      continue;
    }
    if (lane.admit_more(is_wanted(lane))) {
      tasks_over.add();
      after_graph_ = index + 1;
      return &lane;
    }
    // A chain grows no longer while others wait for a stream.
    if (task_record* const follower = queue_for(lane) == nullptr ? lane.claim_follower() : nullptr)
      return admit(lane, take_on(*follower));
    if (!lane.is_full()) lane.mark_last();
  }
  after_graph_ = 0;
  return nullptr;
}

stream_lane* stream_executor::admit(stream_lane& lane, stream_task next) {
  if (next.wants_room && wanting_room_++ == 0 && !wants_room) {
    wants_room = true;
    devices_.first().make_room();
  }
  lane.admit(next);
  return &lane;
}

void stream_executor::keep_room(clock::time_point now) {
  if (wanting_room_ != 0) room_needed_at_ = now;
  if (wants_room && now - room_needed_at_ > tuning::room_time) wants_room = false;
}

// Whether a task has a stream to go to, and waits only for a thread.
bool stream_executor::has_backlog() {
  return std::ranges::any_of(lanes_, [&](const stream_lane& lane) { return lane.is_idle() && queue_for(lane); });
}

// Whether a task waits for a lane like this one, and none is idle.
bool stream_executor::is_wanted(const stream_lane& lane) {
  return queue_for(lane) != nullptr && std::ranges::none_of(lanes_, [&](const stream_lane& other) {
           return other.is_urgent() == lane.is_urgent() && other.is_idle();
         });
}

// Endless graphs that take turns would never leave the normal queue empty.
void stream_executor::let_low_task_pass() {
  std::deque<stream_task>& low = ready(priority::low);
  if (low.empty()) return;
  retry_on_oom([&] { ready(priority::normal).push_back(low.front()); });
  low.pop_front();
}

// The queue that the lane should serve next, or null if none has a task for it.
std::deque<stream_task>* stream_executor::queue_for(const stream_lane& lane) {
  std::deque<stream_task>& queue = ready(lane.is_urgent()                  ? priority::high
                                         : ready(priority::normal).empty() ? priority::low
                                                                           : priority::normal);
  return queue.empty() ? nullptr : &queue;
}

float stream_executor::take_time_to_charge() {
  const clock::time_point now = clock::now();
  keep_room(now);
  return std::min(nanoseconds_in(now - std::exchange(charged_at_, now)), tuning::longest_charge_ns);
}

// Tasks that run side by side share the device's time.
void stream_executor::charge_lanes() {
  const float passed = take_time_to_charge();
  const auto busy = static_cast<float>(std::ranges::count(lanes_, false, &stream_lane::is_idle));
  for (stream_lane& each : lanes_) {
    if (!each.is_idle()) each.charge(passed / busy);
  }
}

void stream_executor::note_fault(const char* cause) {
  if (!broken_) retry_on_oom([&] { fault_ = cause; });
  broken_ = true;
}

// Gives up every task but those in a lane that is in a call. Returns whether there were any.
bool stream_executor::abandon() {
  std::vector<stream_task> lost;
  for (stream_lane& lane : lanes_) {
    if (lane.is_calling() || lane.is_idle()) continue;
    for (const stream_task& each : lane.close()) retry_on_oom([&] { lost.push_back(each); });
  }
  bool progress = !lost.empty();
  if (progress) devices_.for_each_queue(std::mem_fn(&gpu_queue::check_for_fault));
  wanting_room_ = 0;
  for (const stream_task& each : lost) {
    if (each.task->kind->gpu->is_copy()) {
      refuse(each);
      continue;
    }
    each.task->fail_with(
        retry_on_oom([&] { return std::make_exception_ptr(lost_to_fault(label_on_device(*each.task), fault_)); }));
    hand_back(each, task_record::failed_on_device);
  }
  for (std::deque<stream_task>& waiting : ready_) {
    for (; !waiting.empty(); waiting.pop_front()) {
      refuse(waiting.front());
      progress = true;
    }
  }
  return progress;
}

// A core then skips the task, or runs its other implementation.
void stream_executor::refuse(stream_task unwanted) {
  task_record& task = *unwanted.task;
  if (broken_ && (task.may_fall_back() || task.kind->gpu->is_copy())) {
    task.why = reason::device_failed;
    task.where = placement::cpu;
  } else if (broken_) {
    task.fail_with(retry_on_oom([&] { return std::make_exception_ptr(refused_after_fault(task.label(), fault_)); }));
  }
  hand_back(unwanted, task_record::not_sent);
}

// The application's destructors run on a core, since they might wait for what only these threads can do.
void stream_executor::hand_back(stream_task over, std::uint16_t as) {
  tasks_over.add();
  tasks_.fetch_sub(1, relaxed);
  load_.fetch_sub(over.load, relaxed);
  over.task->slot.store(as, release);  // pairs with the acquire in dispatcher::prerequisites_of()
  const auto take_back = [&scheduler = context_.core, task = over.task](finisher::role role) {
    finisher(scheduler, role).take_back({&task, 1});
  };
  const task_kind& kind = *over.task->kind;
  if (kind.destroy_call == nullptr || !kind.is_native() || kind.gpu->is_copy()) return take_back(finisher::role::polls);
  retry_on_oom([&] { submit_internal(context_.core, {}, [take_back] { take_back(finisher::role::queues_all); }); });
}

}  // namespace tandem::detail
