// The pool's sleep protocol. search.cpp has how its threads find jobs.
#include "scheduler/pool/pool.hpp"

#include "runtime/stack.hpp"
#include "scheduler/pool/own_threads.hpp"
#include "scheduler/pool/tuning.hpp"

#include <cstdio>
#include <cstdlib>

namespace tandem::detail {

pool::pool(scheduler_core& owner, pool_client& client, unsigned threads, const thread_source::factory& make_source)
    : client_(client),
      limit_(threads != 0 ? threads : budget_.cpus()),
      source_(make_source ? make_source(owner, *this) : std::make_shared<own_threads>(*this)),
      maybe_oversubscribed_(source_->has_time_slices()),
      members_(owner, *source_, budget_, limit_) {}

// If stop() was never called, no job was ever queued, and the thread set stops its one parked thread.
pool::~pool() { source_->close(); }

void pool::stop() {
  source_->close();
  members_.stop();
  drop_spent_entries();
}

void pool::enter_thread(worker& self, std::size_t stack_budget) {
  self.stack_floor = stack_address_after(stack_budget);
  self.note_cpu();
}

void pool::run_jobs(worker& self, std::size_t stack_budget) {
  enter_thread(self, stack_budget);
  std::optional<loop_board::invitation> visit;
  unsigned brief_in_a_row = 0;
  clock::time_point searched_at;  // before the second of those
  const auto find_job = [&] {
    if (brief_in_a_row == 1) searched_at = clock::real_now();
    if (brief_in_a_row > 1) {
      if (job* const loop = await_next_loop(self, searched_at)) return loop;
      brief_in_a_row = 0;
    }
    return search(self, visit ? tuning::search_time_after_loop : tuning::search_time);
  };
  while (job* const found = find_job()) {
    __builtin_prefetch(&state_);
    visit = source_->has_time_slices() ? std::nullopt : loop_board::invitation_in(self, *found);
    brief_in_a_row = visit && visit->is_brief ? std::min(brief_in_a_row + 1, 2U) : 0;
    if (visit && visit->has_missed_some && limit_ <= budget_.cpus()) members_.leave_shared_cpu(self);
    if (visit && visit->is_brief && try_visit_as_searcher(self, *found)) continue;
    watch(state_.fetch_sub(one_searching, seq_cst) - one_searching);
    client_.run_jobs_from(self, *found);
    state_.fetch_add(one_searching, seq_cst);
  }
  give_up_jobs(self);
}

bool pool::try_visit_as_searcher(worker& self, job& found) {
  self.visits_as_searcher.store(true, seq_cst);
  if (active(state_.load(seq_cst)) < limit_ && self.visits_as_searcher.exchange(false, seq_cst)) return false;
  client_.run_job(self, found);
  if (!self.visits_as_searcher.exchange(false, seq_cst)) state_.fetch_add(one_searching, seq_cst);
  return true;
}

std::uint64_t pool::count_out_visitors() {
  for (worker* const each : members_.workers(seq_cst)) {
    if (each->visits_as_searcher.load(seq_cst) && each->visits_as_searcher.exchange(false, seq_cst))
      state_.fetch_sub(one_searching, seq_cst);
  }
  return state_.load(seq_cst);
}

bool pool::park(worker& self) {
  assert(self.jobs.empty() && self.waits == 0);
  // Every searcher sees a surplus at the same moment. They take turns, so that only so many leave.
  std::unique_lock turn(leaving_, std::defer_lock);
  if (self.is_displaced) {
    turn.lock();
    if (!recheck_oversubscription()) return true;
  }
  if (!members_.list_as_parked(self)) return false;
  state_.fetch_sub(one_searcher, seq_cst);
  if (turn) turn.unlock();
  watch(count_out_visitors());
  self.cpu.store(worker::asleep, relaxed);
  return members_.sleep_until_unparked(self);
}

bool pool::any_job_queued() {
  const auto has_jobs = [](const worker* each) { return !each->jobs.empty(); };
  return std::ranges::any_of(members_.workers(seq_cst), has_jobs) || any_job_shared();
}

void pool::watch(std::uint64_t state) {
  if (searching(state) != 0 || active(state) >= limit_ + extra_places_.load(seq_cst)) return;
  needs_searcher_.store(true, seq_cst);
  if (any_job_queued()) wake_if_needed();
}

[[gnu::noinline]] void pool::wake_if_needed() {
  if (needs_searcher_.exchange(false, seq_cst)) source_->request_searcher(limit_ + tuning::eager_spares);
}

void pool::cancel_searcher() {
  count_out(one_searcher);
  count_out_visitors();
  needs_searcher_.store(true, seq_cst);
}

bool pool::ensure_progress() {
  return !any_job_queued() || source_->request_searcher(tuning::most_threads) || any_thread_active();
}

bool pool::saturated() const {
  const std::uint64_t state = state_.load(relaxed);
  return searching(state) == 0 && active(state) >= limit_;
}

bool pool::recheck_oversubscription() {
  maybe_oversubscribed_.store(false, seq_cst);
  if (active(state_.load(seq_cst)) <= limit_) return false;
  maybe_oversubscribed_.store(true, relaxed);
  return true;
}

void pool::give_up_jobs(worker& self) {
  // Oldest first, so that the newest ends up in front: a spare thread goes on depth first, and few threads ever block.
  while (!self.jobs.empty()) {
    if (job* const oldest = self.jobs.steal()) for_cores.push_front(oldest);
  }
}

void pool::become_inactive(worker& self) {
  give_up_jobs(self);
  state_.fetch_sub(one_active, seq_cst);
  watch(count_out_visitors());
}

void pool::become_active() {
  if (active(state_.fetch_add(one_active, seq_cst)) >= limit_) maybe_oversubscribed_.store(true, seq_cst);
}

bool pool::block(worker& self) {
  const bool deep = self.stack_is_deep() && starter().started_caller();
  if (deep) deep_threads_.fetch_add(1, relaxed);
  source_->before_block();
  self.cpu.store(worker::asleep, relaxed);
  become_inactive(self);
  return deep;
}

bool pool::has_fresh_stack() {
  const unsigned deep = deep_threads_.load(relaxed);
  if (deep < tuning::most_deep_threads && members_.keep_one_parked()) return true;
  if (deep == 0 || stack_refusals_.fetch_add(1, relaxed) != tuning::most_stack_refusals) return false;
  // An error does not stop a job's siblings, so this one would take exponential time to come out.
  std::fputs(
      "tandem: joins or waits are nested too deeply, in more branches than an exception can unwind; is a recursion "
      "missing its base case?\n",
      stderr);
  std::abort();
}

void pool::unblock(worker& self, bool patient, bool deep) {
  if (deep && deep_threads_.fetch_sub(1, relaxed) == 1) stack_refusals_.store(0, relaxed);
  source_->after_block(patient);
  self.note_cpu();
  become_active();
}

void pool::keep_off(std::span<const unsigned> cpus) {
  std::unique_lock lock(keep_off_mutex_);
  const cpu_budget allowed = budget_.without(cpus);
  members_.set_affinity(allowed);
  const unsigned short_of_cpus = limit_ - std::min(limit_, allowed.cpus());
  const unsigned lost = std::min(short_of_cpus, budget_.cpus() - allowed.cpus());
  const std::uint64_t change = (std::uint64_t{lost} - places_lost_.exchange(lost, relaxed)) * one_active;
  state_.fetch_add(change, seq_cst);
  lock.unlock();
  maybe_oversubscribed_.store(true, seq_cst);
  watch(count_out_visitors());
}

worker& pool::admit_external_worker() {
  worker* const external = members_.borrow_worker();
  if (external == nullptr) throw error("too many threads are inside one runtime at once");
  enter_thread(*external, tuning::external_worker_stack);
  become_active();
  return *external;
}

worker* pool::admit_if_room(std::size_t stack_budget) {
  worker* const external = members_.borrow_worker();
  if (external == nullptr) return nullptr;
  bool displaces_searcher = false;
  const auto has_room = [&](thread_counts now) {
    displaces_searcher = now.active >= limit_;
    return now.active < limit_ + now.searching;
  };
  if (!count_in_if(one_active, has_room)) {
    members_.return_worker(*external);
    return nullptr;
  }
  if (displaces_searcher) maybe_oversubscribed_.store(true, seq_cst);
  enter_thread(*external, stack_budget);
  return external;
}

[[gnu::noinline]] bool pool::keep_for_waiter(task_record& loop) {
  return !source_->has_time_slices() && for_cores.rough_size() == 0 && for_waiter.put(loop);
}

void pool::dismiss_external_worker(worker& external) {
  external.cpu.store(worker::asleep, relaxed);
  become_inactive(external);
  members_.return_worker(external);
}

}  // namespace tandem::detail
