// The stream_executor's threads. A library's call can take the host longer than the device, as one that launches dozens
// of kernels does, so helpers make calls beside the first thread for as long as tasks wait for nothing else.
#include "scheduler/costs/tuning.hpp"
#include "scheduler/gpu/devices.hpp"
#include "scheduler/gpu/stream_executor.hpp"
#include "scheduler/gpu/tuning.hpp"
#include "scheduler/pool/spin_wait.hpp"

#include <tandem/interruptible.hpp>

namespace tandem::detail {
namespace {

[[noreturn]] void refuse_wait() {
  throw error(
      "a native task's function cannot wait for tasks, since they may need its thread; order it after them with views "
      "or .after");
}

}  // namespace

void stream_executor::start_threads() {
  const std::lock_guard lock(mutex_);
  if (started_.load(relaxed)) return;
  ready_.resize(3);
  while (lanes_.size() < 2 * tuning::native_streams) {
    lanes_.emplace_back(context_, lanes_.size(), lanes_.size() < tuning::native_streams);
  }
  const unsigned count =
      std::clamp(context_.core.threads.places() / tuning::cores_per_native_thread, 1U, tuning::most_native_threads);
  while (threads_.size() < count) {
    threads_.emplace_back(context_.core.threads.starter(), "tandem-streams",
                          [this, helps = !threads_.empty()] { serve(helps); });
  }
  started_.store(true, release);
}

void stream_executor::expect_work() {
  if (!has_started()) return;
  const std::lock_guard lock(mutex_);
  expects_work_ = true;
  arrived_.notify_one();
}

void stream_executor::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  arrived_.notify_one();
  backlog_.notify_all();
  for (; !threads_.empty(); threads_.pop_back()) threads_.back().join();
}

void stream_executor::serve(bool helps) {
  const interruptible no_waits(&refuse_wait);
  spin_wait pacing(forever, context_.core.threads.single_cpu());
  caller_watch callers;
  std::uint64_t seen_turns = 0;
  for (clock::time_point last_progress = clock::now();;) {
    if (helps && !is_help_wanted() && !await_backlog()) return;
    context_.poller.poll();
    const bool stands_back = !helps && should_stand_back(callers);
    if (note_new_value(seen_turns, callers.turns)) last_progress = clock::now();
    if (stands_back) {
      pacing.pause();
      continue;
    }
    const bool progress = step();
    if (progress) {
      last_progress = clock::now();
      pacing.restart();
      continue;
    }
    const clock::duration quiet = helps ? clock::duration{} : clock::now() - last_progress;
    if (quiet > tuning::progress_idle_time && is_idle() && !wants_room) {
      follows_reduction_ = false;
      if (!await_work()) break;
      last_progress = clock::now();
    } else if (quiet > tuning::progress_patience) {
      std::this_thread::sleep_for(tuning::progress_nap);
    } else {
      pacing.pause();
    }
  }
  const std::lock_guard turn(turn_);
  for (stream_lane& each : lanes_) each.close();
}

// Returns whether anything happened.
bool stream_executor::step() {
  std::unique_lock turn(turn_, std::try_to_lock);
  if (!turn) return false;
  const bool collected = in_quick_chain_ || collect();
  stream_lane* chosen = nullptr;
  try {
    chosen = choose_call();
  } catch (const std::exception& fault) {
    note_fault(fault.what());
  }
  in_quick_chain_ = chosen != nullptr && chosen->is_in_quick_chain();
  if (chosen == nullptr) return collected;
  const bool wants_help = has_backlog();
  turn.unlock();

  if (wants_help) {
    backlog_seen_at_ = clock::now();
    backlog_.notify_one();
  }
  try {
    chosen->call();
  } catch (const std::exception& fault) {
    turn.lock();
    note_fault(fault.what());
  }
  chosen->end_call();
  return true;
}

// These two return false when it is time to stop.
bool stream_executor::await_work() {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, [&] { return stopping_ || std::exchange(expects_work_, false) || !is_idle(); });
  return !stopping_;
}

bool stream_executor::await_backlog() {
  std::unique_lock lock(mutex_);
  backlog_.wait(lock, [&] { return stopping_ || is_help_wanted(); });
  return !stopping_;
}

bool stream_executor::is_help_wanted() const {
  return clock::now() - clock::time_point(backlog_seen_at_) < tuning::native_help_time;
}

}  // namespace tandem::detail
