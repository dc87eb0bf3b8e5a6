#include "scheduler/pool/thread_set.hpp"

#include "runtime/topology.hpp"
#include "scheduler/pool/tuning.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cassert>

// The linker's name for the start of the file that this code is in.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace tandem::detail {
namespace {

// With a third thread there begins to be a choice of victims.
constexpr unsigned threads_worth_a_survey = 3;

void survey_machine() {
  const std::lock_guard lock(thread_set::survey_mutex);
  topology::discover();
}

void unpark(worker& sleeper) {
  sleeper.unparked.store(1, release);  // pairs with the acquire in sleep_until_unparked()
  futex_wake(&sleeper.unparked);
}

// Whether Tandem is part of a shared library, and not of the program itself.
bool can_be_unloaded() {
  return reinterpret_cast<std::uintptr_t>(&__ehdr_start) + __ehdr_start.e_phoff != getauxval(AT_PHDR);
}

}  // namespace

thread_set::thread_set(scheduler_core& owner, thread_source& source, const cpu_budget& budget, unsigned limit)
    : owner_(owner),
      source_(source),
      limit_(limit),
      starter_(budget),
      roster_(new worker*[tuning::most_threads]),
      allowed_(budget) {
  // A survey loads libraries. A static runtime dies under dlclose's lock, and could not wait for a thread that does so.
  if (can_be_unloaded() && limit >= threads_worth_a_survey) survey_machine();
  // Enough that joins allocate nothing: every thread, a spare for each, and two external workers.
  prepare_workers(2 * std::size_t{limit} + 2);
  // With one thread for certain, a later failure to start another only costs speed.
  const std::lock_guard lock(mutex_);
  if (!start_thread(false)) throw error("the system refused to start a thread");
}

// A thread is left only if the runtime's constructor threw. It has had no work, and what a search would read is gone.
thread_set::~thread_set() {
  abandoned_ = true;
  stop();
}

void thread_set::stop() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(stopping_, true)) return;
    for (worker* const sleeper : parked_) unpark(*sleeper);
  }
  for (const worker* const each : workers()) {
    if (each->thread) source_.join_thread(*each->thread, *each);
  }
  if (last_retired_) pthread_join(*last_retired_, nullptr);
  if (surveyor_) pthread_join(*surveyor_, nullptr);
}

void thread_set::prepare_workers(std::size_t count) {
  parked_.reserve(std::bit_ceil(count));
  idle_.reserve(std::bit_ceil(count));
  while (owned_.size() < count) {
    owned_.push_back(std::make_unique<worker>(owner_, *this, static_cast<unsigned>(owned_.size())));
  }
}

worker* thread_set::unused_worker() {
  if (!idle_.empty()) {
    worker* const idle = idle_.back();
    idle_.pop_back();
    return idle;
  }
  const std::size_t used = roster_size_.load(relaxed);
  if (used == tuning::most_threads) return nullptr;
  try {
    if (used == owned_.size()) prepare_workers(used + 1);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  roster_[used] = owned_[used].get();
  roster_size_.store(used + 1, seq_cst);  // before the worker's first push, for any_job_queued()
  return roster_[used];
}

worker* thread_set::borrow_worker() {
  const std::lock_guard lock(mutex_);
  return unused_worker();
}

void thread_set::return_worker(worker& borrowed) {
  assert(!borrowed.thread && borrowed.waits == 0 && borrowed.blocks == 0);
  const std::lock_guard lock(mutex_);
  idle_.push_back(&borrowed);
}

bool thread_set::any_worker_borrowed() {
  const std::lock_guard lock(mutex_);
  return threads_ + idle_.size() != workers().size();
}

bool thread_set::start_thread(bool awake, std::optional<spare_place> spare) {
  worker* const fresh = unused_worker();
  if (fresh == nullptr) return false;
  const auto body = [](void* self) -> void* {
    static_cast<worker*>(self)->home.thread_main(*static_cast<worker*>(self));
    return nullptr;
  };
  fresh->unparked.store(awake ? 1 : 0, relaxed);
  fresh->spare = spare;
  fresh->thread =
      starter_.start({.body = body, .argument = fresh, .cpus = &allowed_, .extra_stack = tuning::nesting_stack});
  if (!fresh->thread) {
    fresh->spare.reset();
    idle_.push_back(fresh);
    return false;
  }
  if (!awake) parked_.push_back(fresh);
  threads_ = threads_ + 1;
  if (threads_ == threads_worth_a_survey && !surveyor_ && !can_be_unloaded()) start_survey();
  return true;
}

void thread_set::start_survey() {
  const auto body = [](void* starter) -> void* {
    static_cast<thread_starter*>(starter)->enter("tandem-survey");
    survey_machine();
    return nullptr;
  };
  surveyor_ = starter_.start({.body = body, .argument = &starter_});
}

void thread_set::thread_main(worker& self) {
  starter_.enter("tandem");
  if (sleep_until_unparked(self) && !abandoned_) source_.serve(self);
}

// A thread sleeps without a time limit only if it saw no surplus, so no more than `limit_` ever do.
bool thread_set::sleep_until_unparked(worker& self) {
  const clock::time_point due = threads_ > limit_ ? clock::now() + tuning::spare_lifetime : clock::time_point{};
  for (bool may_retire = due != clock::time_point{}; self.unparked.exchange(0, acquire) == 0;) {
    const clock::duration left = may_retire ? due - clock::now() : forever;
    if (left > 0s) {
      futex_wait(&self.unparked, 0, left);
    } else if (retire(self)) {
      return false;
    } else {
      may_retire = false;
    }
  }
  return true;
}

// Each retired thread joins the one before it, and stop() joins the last.
bool thread_set::retire(worker& self) {
  std::unique_lock lock(mutex_);
  const auto listed = std::ranges::find(parked_, &self);
  if (stopping_ || threads_ <= limit_ || listed == parked_.end()) return false;
  parked_.erase(listed);
  threads_ = threads_ - 1;
  this_worker = nullptr;
  self.spare.reset();
  const std::optional<pthread_t> earlier = std::exchange(last_retired_, std::exchange(self.thread, std::nullopt));
  idle_.push_back(&self);
  lock.unlock();
  if (earlier) pthread_join(*earlier, nullptr);
  return true;
}

bool thread_set::list_as_parked(worker& self) {
  const std::lock_guard lock(mutex_);
  assert(stopping_ || std::ranges::find(parked_, &self) == parked_.end());
  if (!stopping_) parked_.push_back(&self);
  return !stopping_;
}

bool thread_set::unpark_or_start(unsigned most_threads, std::optional<spare_place> spare, callback on_failure) {
  std::unique_lock lock(mutex_);
  if (stopping_) return true;
  if (parked_.empty()) {
    if (threads_ < most_threads && start_thread(true, spare)) return true;
    on_failure();
    return false;
  }
  worker& sleeper = *parked_.back();
  parked_.pop_back();
  lock.unlock();
  sleeper.spare = spare;
  unpark(sleeper);
  return true;
}

bool thread_set::keep_one_parked() {
  const std::lock_guard lock(mutex_);
  return !parked_.empty() || start_thread(false);
}

void thread_set::set_affinity(const cpu_budget& allowed) {
  const std::lock_guard first(affinity_mutex_);
  const std::lock_guard lock(mutex_);
  allowed_ = allowed;
  for (const worker* const each : workers()) {
    if (each->thread) pthread_setaffinity_np(*each->thread, allowed_.mask_bytes(), allowed_.mask());
  }
}

void thread_set::leave_shared_cpu(worker& self) {
  const int here = self.note_cpu();
  const auto is_here = [&](const worker* each) { return each != &self && each->cpu.load(relaxed) == here; };
  if (std::ranges::none_of(workers(), is_here)) return;
  const std::unique_lock lock(affinity_mutex_, std::try_to_lock);
  cpu_budget::mask_type allowed{};
  if (!lock || sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return;
  cpu_budget::mask_type unused = allowed;
  for (const worker* const each : workers()) {
    if (const int cpu = each->cpu.load(relaxed); cpu != worker::asleep) CPU_CLR_S(cpu, sizeof unused, unused.data());
  }
  if (sched_setaffinity(0, sizeof unused, unused.data()) != 0) return;  // as when there is none
  sched_setaffinity(0, sizeof allowed, allowed.data());
  self.note_cpu();
}

}  // namespace tandem::detail
