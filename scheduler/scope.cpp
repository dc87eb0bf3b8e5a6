#include "scheduler/scope.hpp"

#include "scheduler/absence.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/wait.hpp"

namespace tandem::detail {

scope::scope(engine& in, job* under) : owner(in), parent(under), errors(in.error_logs_in_use) {}

child_scope::~child_scope() {
  if (listed_) owner.child_scopes.remove(*this);
}

void child_scope::make_findable() {
  if (!listed_) owner.child_scopes.add(*this);
  listed_ = true;
}

void scope_registry::add(child_scope& added) {
  const std::lock_guard guard(lock_);
  scopes_.push_back(&added);
  added.position_ = scopes_.size() - 1;
}

void scope_registry::remove(child_scope& removed) noexcept {
  const std::lock_guard guard(lock_);
  scopes_.back()->position_ = removed.position_;
  scopes_[removed.position_] = scopes_.back();
  scopes_.pop_back();
}

void outside_scope::forget_finished_cohorts() {
  while (!cohorts_.empty() && cohorts_.front()->unfinished.count() == 0) cohorts_.pop_front();
  // Behind one slow task, finished cohorts would pile up.
  if (cohorts_.size() % 256 == 255)
    std::erase_if(cohorts_, [](const auto& each) { return each->unfinished.count() == 0; });
  errors.forget_delivered(cohorts_.empty() ? failure::stamp_now() : cohorts_.front()->stamp);
}

[[gnu::noinline]] void outside_scope::open_cohort() {
  owner.refuse_if_forked();
  owner.threads.for_cores.make_room(tuning::cohort_size);
  forget_finished_cohorts();
  newest_ = cohorts_.emplace_back(std::make_shared<cohort>(*this, submitted_, tuning::cohort_size)).get();
  credit_ = tuning::cohort_size;
  cohort_first_ = submitted_;
}

std::uint64_t outside_scope::counted_in_cohorts() const {
  std::uint64_t total = 0;
  for (const auto& each : cohorts_) total += each->unfinished.count();
  return total;
}

std::uint64_t outside_scope::unfinished() {
  const std::lock_guard guard(lock);
  return counted_in_cohorts() - credit_;
}

std::uint64_t outside_scope::pending() {
  const std::lock_guard guard(lock);
  if (cohorts_.size() * tuning::cohort_size < tuning::pending_limit / 2) return 0;  // near enough, and reads nothing
  return counted_in_cohorts();
}

[[gnu::noinline]] void outside_scope::throttle() {
  std::uint64_t now_pending = pending();
  if (now_pending < tuning::pending_limit / 2) times_given_way_.store(0, relaxed);
  const unsigned doublings = times_given_way_.load(relaxed);
  const std::uint64_t limit = tuning::pending_limit << doublings;
  if (now_pending <= limit) return;
  const absence away(&owner);

  std::uint64_t finished = owner.tasks_finished();
  clock::time_point last_progress = clock::now(), last_fall = last_progress;
  const clock::duration patience = tuning::first_patience * (1U << std::min(doublings, 5U));
  for (std::uint64_t least = now_pending; now_pending > limit - tuning::pending_limit / 4; now_pending = pending()) {
    std::this_thread::sleep_for(100us);
    const clock::time_point now = clock::now();
    if (std::exchange(finished, owner.tasks_finished()) != finished) last_progress = now;
    if (now_pending < least) least = now_pending, last_fall = now;
    if (now - last_progress > patience || now - last_fall > tuning::patience_with_streams * patience) {
      return times_given_way_.store(doublings + 1, relaxed);
    }
  }
}

std::uint64_t outside_scope::wait() {
  owner.refuse_if_forked();
  std::unique_lock guard(lock);
  if (credit_ != 0) newest_->unfinished.count_down(std::exchange(credit_, 0));
  const std::uint64_t covered = submitted_;
  for (forget_finished_cohorts(); !cohorts_.empty() && cohorts_.front()->first < covered; forget_finished_cohorts()) {
    // The newest first: by the time it is done most others are too, and the waiter has slept only once.
    const auto awaited = std::find_if(cohorts_.rbegin(), cohorts_.rend(), [&](const auto& each) {
      return each->first < covered && each->unfinished.count() != 0;
    });
    if (awaited == cohorts_.rend()) continue;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the list may drop it once the lock is released
    const std::shared_ptr<cohort> kept = *awaited;
    guard.unlock();
    await(owner, kept->unfinished, 0, this);
    guard.lock();
  }
  return covered;
}

}  // namespace tandem::detail
