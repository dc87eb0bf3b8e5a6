// The stream_executor's work that callers do themselves. A program that waits for a reduction and then submits the next
// kernels leaves the device idle meanwhile, and passing each task to another thread and back would double that time.
//
// A caller launches only kernels that have run before, just after a reduction, in one lane, while no other has a task.
// It adds no marks, which would need its thread's CUDA device and last error. So it can tell only the end of a
// reduction, which reports in memory, and leaves the rest to the threads.
#include "scheduler/costs/tuning.hpp"
#include "scheduler/gpu/devices.hpp"
#include "scheduler/gpu/stream_executor.hpp"
#include "scheduler/task/group_state.hpp"

namespace tandem::detail {
namespace {

bool suits_caller(task_record& task) {
  const task_costs* const costs = task.costs();
  return !task.kind->is_native() && !task.kind->gpu->is_graph && !can_be_cancelled(task) &&
         urgency_of(task) == priority::normal && costs != nullptr &&
         costs->times_on(task_costs::side_of(0))[task_costs::streamed].samples() != 0;
}

}  // namespace

// For a caller whose turn it is. Null unless that lane has all the tasks, and nothing that needs a thread.
stream_lane* stream_executor::lane_for_caller() {
  stream_lane& lane = lanes_[tuning::native_streams];
  return !broken_ && lane.can_be_left_to_caller() && lane.size() == tasks_.load(relaxed) ? &lane : nullptr;
}

void stream_executor::charge_only(stream_lane& lane) {
  const float passed = take_time_to_charge();
  if (!lane.is_idle()) lane.charge(passed);
}

void stream_executor::launch_as_caller(stream_lane& lane, task_record& task, std::unique_lock<std::mutex>& turn) {
  charge_only(lane);
  std::unique_lock lock(mutex_);
  const stream_task taken = take_on(task);
  arrived_.notify_one();
  lock.unlock();
  admit(lane, taken);
  callers_turns_.add();
  turn.unlock();
  lane.launch_for_caller();
  lane.end_call();
}

[[gnu::noinline]] void stream_executor::send_new(task_record& task) {
  std::unique_lock turn(turn_, std::defer_lock);
  stream_lane* const lane =
      follows_reduction_ && is_idle() && suits_caller(task) && turn.try_lock() ? lane_for_caller() : nullptr;
  if (lane == nullptr || !lane->is_idle()) return send(task);
  task.pending.store(1, relaxed);
  launch_as_caller(*lane, task, turn);
}

[[gnu::noinline]] void stream_executor::send_follower(task_record& task) {
  if (!has_started() || !stands_back_ || is_idle()) return;
  std::unique_lock turn(turn_, std::defer_lock);
  stream_lane* const lane = suits_caller(task) && turn.try_lock() ? lane_for_caller() : nullptr;
  if (lane != nullptr && lane->claim_for_caller(task)) return launch_as_caller(*lane, task, turn);
  is_needed_ = true;
}

bool stream_executor::poll_for_waiter() {
  if (!has_started() || !stands_back_ || is_idle()) return false;
  const std::unique_lock turn(turn_, std::try_to_lock);
  if (!turn) return false;
  stream_lane* const lane = lane_for_caller();
  if (lane == nullptr || !lane->ends_in_reduction()) {
    if (!is_needed_) is_needed_ = true;
    return false;
  }
  callers_turns_.add();
  if (!lane->has_result()) return false;
  charge_only(*lane);
  lane->reach_result();
  while (!lane->is_idle()) hand_back_first(*lane);
  return true;
}

// For the first thread. It leaves the lanes alone while they are idle or callers see to them, or its looks would take
// their cache lines. It comes back when callers stop, or no task has ended for some time: a failed one does not report.
bool stream_executor::should_stand_back(caller_watch& seen) {
  const clock::time_point now = clock::real_now();
  if (!stands_back_) {
    seen = {.looked_at = now, .task_ended_at = now, .turns = callers_turns_.read(), .tasks_over = tasks_over.read()};
    stands_back_ = is_idle();
  } else if (is_needed_) {
    stands_back_ = false;
  } else if (now - seen.looked_at >= tuning::stream_stand_back) {
    seen.looked_at = now;
    if (note_new_value(seen.tasks_over, tasks_over.read())) seen.task_ended_at = now;
    stands_back_ = note_new_value(seen.turns, callers_turns_.read()) &&
                   now - seen.task_ended_at < tuning::longest_stream_stand_back;
  }
  return stands_back_ && !is_needed_;
}

}  // namespace tandem::detail
