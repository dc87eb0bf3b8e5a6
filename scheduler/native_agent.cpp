#include "scheduler/native_agent.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/finisher.hpp"
#include "scheduler/group_state.hpp"
#include "scheduler/spin_wait.hpp"
#include "scheduler/submit.hpp"

#include <fmt/format.h>
#include <tandem/interruptible.hpp>

namespace tandem::detail {
namespace {

[[noreturn]] void refuse_wait() {
  throw error(
      "a native task's function cannot wait for tasks, since no native task goes on meanwhile; order it after them "
      "with views or .after");
}

}  // namespace

void native_agent::start() {
  const std::lock_guard lock(mutex_);
  if (thread_.joinable()) return;
  ready_.resize(3);
  while (lanes_.size() < 2 * tuning::native_streams) {
    lanes_.emplace_back(owner_, lanes_.size(), lanes_.size() < tuning::native_streams);
  }
  thread_ = std::thread(&native_agent::serve, this);
}

void native_agent::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  arrived_.notify_one();
  thread_.join();
}

errand native_agent::take_on(task_record& task) {
  const errand taken{&task, task.costs() != nullptr ? static_cast<std::int64_t>(occupancy(*task.costs())) : 0};
  task.slot.store(task_record::with_native_agent, relaxed);
  errands_.fetch_add(1, relaxed);
  load_.fetch_add(taken.load, relaxed);
  return taken;
}

void native_agent::send(task_record& task) {
  task.pending.store(1, relaxed);
  const std::lock_guard lock(mutex_);
  const errand taken = take_on(task);
  insist([&] { arrivals_.push_back(taken); });
  has_arrivals_ = wants_room_ = true;
  arrived_.notify_one();
}

void native_agent::serve() {
  pthread_setname_np(pthread_self(), "tandem-streams");
  const interruptible no_waits(&refuse_wait);
  spin_wait pacing(forever, owner_.threads.single_cpu());
  for (clock::time_point last_progress = clock::now();;) {
    take_arrivals();
    if (tend_lanes()) {
      last_progress = clock::now();
      pacing.restart();
    } else if (const clock::duration quiet = clock::now() - last_progress; is_idle() && quiet > tuning::agent_linger) {
      if (!await_work()) break;
    } else if (quiet > tuning::agent_patience) {
      std::this_thread::sleep_for(tuning::agent_nap);
    } else {
      pacing.pause();
    }
  }
  for (stream_lane& each : lanes_) each.close();
}

// Returns false when it is time to stop.
bool native_agent::await_work() {
  std::unique_lock lock(mutex_);
  const auto is_wanted = [&] { return stopping_ || !arrivals_.empty(); };
  if (!arrived_.wait_for(lock, tuning::native_room_time, is_wanted)) wants_room_ = false;
  arrived_.wait(lock, is_wanted);
  return !stopping_;
}

void native_agent::take_arrivals() {
  if (!has_arrivals_) return;
  const std::lock_guard lock(mutex_);
  for (const errand& each : arrivals_) insist([&] { ready(urgency_of(*each.task)).push_back(each); });
  arrivals_.clear();
  has_arrivals_ = false;
}

// Returns whether anything happened.
bool native_agent::tend_lanes() {
  bool progress = false;
  try {
    charge_lanes();
    for (stream_lane& each : lanes_) progress = tend(each) || progress;
  } catch (const std::exception& fault) {
    abandon(fault.what());
  }
  return progress;
}

bool native_agent::tend(stream_lane& lane) {
  bool progress = false;
  while (const std::optional<errand> over = lane.take_finished()) {
    tasks_run.add();
    hand_back(*over, over->task->has_failed() ? task_record::failed_on_device : task_record::ran_on_device);
    take_arrivals();
    progress = true;
  }
  if (std::deque<errand>* const waiting = queue_for(lane)) {
    if (!lane.is_idle()) return progress;  // its chain grows no longer while others wait for a stream
    const errand next = waiting->front();
    waiting->pop_front();
    broken_ || is_cancelled(*next.task) ? refuse(next) : lane.issue(next);
    progress = true;
  }
  while (task_record* const follower = lane.claim_follower()) {
    lane.issue(take_on(*follower));
    progress = true;
  }
  return progress;
}

// The queue that the lane should serve next, or null if none has a task for it.
std::deque<errand>* native_agent::queue_for(const stream_lane& lane) {
  std::deque<errand>& queue = ready(lane.is_urgent()                  ? priority::high
                                    : ready(priority::normal).empty() ? priority::low
                                                                      : priority::normal);
  return queue.empty() ? nullptr : &queue;
}

// Tasks that run side by side share the device's time.
void native_agent::charge_lanes() {
  const clock::time_point now = clock::now();
  const float passed = std::min(nanoseconds_in(now - std::exchange(charged_at_, now)), tuning::longest_charge_ns);
  const auto busy = static_cast<float>(std::ranges::count(lanes_, false, &stream_lane::is_idle));
  for (stream_lane& each : lanes_) {
    if (!each.is_idle()) each.charge(passed / busy);
  }
}

void native_agent::abandon(const char* cause) {
  insist([&] { fault_ = cause; });
  broken_ = true;
  std::vector<errand> lost;
  for (stream_lane& lane : lanes_) {
    for (const errand& each : lane.close()) insist([&] { lost.push_back(each); });
  }
  owner_.devices.for_each_agent(std::mem_fn(&gpu_agent::check_for_fault));
  for (const errand& each : lost) {
    each.task->fail_with(insist([&] {
      return std::make_exception_ptr(
          error(fmt::format("the GPU failed ({}) while {} was on it", fault_, each.task->label())));
    }));
    hand_back(each, task_record::failed_on_device);
  }
}

// A core then skips the task, or runs its other implementation.
void native_agent::refuse(errand unwanted) {
  task_record& task = *unwanted.task;
  if (broken_ && task.may_fall_back()) {
    task.why = reason::no_device;
    task.where = placement::cpu;
  } else if (broken_) {
    task.fail_with(insist([&] {
      return std::make_exception_ptr(
          error(fmt::format("{} did not run: the GPU has failed ({})", task.label(), fault_)));
    }));
  }
  hand_back(unwanted, task_record::not_sent);
}

// The application's destructors run on a core, since they might wait for what only this thread can do.
void native_agent::hand_back(errand over, std::uint16_t as) {
  errands_.fetch_sub(1, relaxed);
  load_.fetch_sub(over.load, relaxed);
  over.task->slot.store(as, release);  // pairs with the acquire in dispatcher::prerequisites_of()
  const auto take_back = [&scheduler = owner_, task = over.task](finisher::role role) {
    finisher(scheduler, role).take_back({&task, 1});
  };
  if (over.task->kind->destroy_call == nullptr) return take_back(finisher::role::polls);
  insist([&] { submit_chore(owner_, {}, [take_back] { take_back(finisher::role::queues_all); }); });
}

}  // namespace tandem::detail
