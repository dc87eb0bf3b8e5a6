#include "scheduler/gpu_agent.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/finisher.hpp"
#include "scheduler/gpu_links.hpp"
#include "scheduler/spin_wait.hpp"

namespace tandem::detail {

gpu_agent::gpu_agent(engine& owner, backend& device, bool heavy)
    : tasks_run(dispatcher_.tasks_run),
      batches_sent(dispatcher_.batches_sent),
      batches_retired(dispatcher_.batches_retired),
      owner_(owner),
      device_(device),
      description_(device.description()),
      heavy_(heavy),
      dispatcher_(owner, device, heavy),
      thread_(&gpu_agent::serve, this) {}

void gpu_agent::stop() {
  if (!thread_.joinable()) return;
  stopping_.store(true, seq_cst);
  wake();
  thread_.join();
}

// An idle device gets a task at once. A busy one gets what has gathered by the next poll.
void gpu_agent::after_change() {
  if (dispatcher_.device_is_idle()) dispatcher_.flush();
  const bool needs_poll = dispatcher_.has_unsent() || !dispatcher_.returned.empty();
  needs_poll_.store(needs_poll, relaxed);
  busy_.store(needs_poll || !dispatcher_.device_is_idle(), relaxed);
  if (!dispatcher_.fault().empty()) [[unlikely]]
    broken_.store(true, release);
}

gpu::word gpu_agent::entry_of(const gpu_kind& kind) {
  const std::lock_guard guard(lock_);
  return dispatcher_.entry_of(kind);
}

[[gnu::noinline]] void gpu_agent::send_anew(task_record& task, std::unique_lock<spin_lock>& guard) {
  dispatcher_.send(task);
  after_change();
  guard.unlock();
  rouse();
}

void gpu_agent::send_early(task_record& task, std::unique_ptr<gpu_links> links) {
  {
    const std::lock_guard guard(lock_);
    task.links() = links.release();
    dispatcher_.send_early(task);
    after_change();
  }
  if (busy_.load(relaxed)) rouse();
}

bool gpu_agent::wants_more() const {
  const gpu_agent* const heavy = owner_.device.heavy_if_started();
  return dispatcher_.wants_more() && (heavy == nullptr || heavy->dispatcher_.has_free_workers());
}

// The device takes half of what is queued, and a lone task only if no core is free for it.
void gpu_agent::take_from_cores() {
  pool& cores = owner_.threads;
  if (!takes_from_cores() || !wants_more() || cores.for_anywhere.looks_empty()) return;
  std::size_t wanted = (cores.for_anywhere.rough_size() + (cores.saturated() ? 1 : 0)) / 2;
  std::array<job*, tuning::most_taken_at_once> taken;
  while (wanted != 0 && wants_more()) {
    const std::size_t count = cores.for_anywhere.take(std::span(taken).first(std::min(wanted, taken.size())), 1);
    if (count == 0) return;
    wanted -= count;
    for (job* const each : std::span(taken).first(count)) {
      auto& task = static_cast<task_record&>(*each);
      if (!task.claim_from_queue()) continue;
      gpu_agent& its_agent = owner_.device.agent_for(task);
      &its_agent == this ? dispatcher_.send(task) : its_agent.send(task);
    }
  }
}

bool gpu_agent::wants_polling() {
  return needs_poll_.load(relaxed) || (!broken() && dispatcher_.has_news()) ||
         (takes_from_cores() && !owner_.threads.for_anywhere.looks_empty());
}

[[gnu::noinline]] bool gpu_agent::poll() {
  // Kept between polls for its capacity.
  static thread_local std::vector<task_record*> spare;
  if (!lock_.try_lock()) return false;
  std::vector<task_record*> returned;
  {
    const std::lock_guard guard(lock_, std::adopt_lock);
    dispatcher_.collect();
    take_from_cores();
    dispatcher_.flush();
    if (!dispatcher_.returned.empty()) returned = std::exchange(dispatcher_.returned, std::move(spare));
    after_change();
  }
  if (busy_.load(relaxed)) rouse();
  if (returned.empty()) return false;

  finisher after(owner_, finisher::role::polls);
  after.take_back(returned);
  returned.clear();
  spare = std::move(returned);
  return true;
}

bool gpu_agent::poll_for_waiter() {
  if (!busy_.load(relaxed)) return false;
  waiter_polls_.store(waiter_polls_.load(relaxed) + 1, relaxed);
  return wants_polling() && poll();
}

gpu_agent::idle_polling::idle_polling(gpu_agent* agent)
    : agent_(agent != nullptr && agent->busy_.load(relaxed) && agent->idle_poller_.try_lock() ? agent : nullptr) {
  if (agent_ != nullptr) submissions_ = agent_->submissions_.load(relaxed);
}

void gpu_agent::idle_polling::end() {
  if (agent_ != nullptr) std::exchange(agent_, nullptr)->idle_poller_.unlock();
}

void gpu_agent::idle_polling::poll() {
  if (agent_ != nullptr && agent_->submissions_.load(relaxed) != submissions_) end();  // a submitter does its own
  if (agent_ != nullptr) agent_->poll_for_waiter();
}

void gpu_agent::check_for_fault() {
  const std::optional<std::string> cause = broken() ? std::nullopt : device_.fault();
  if (!cause) return;
  const std::lock_guard guard(lock_);
  if (dispatcher_.fault().empty()) dispatcher_.abandon(*cause);
  dispatcher_.collect();
  after_change();
}

void gpu_agent::wake() {
  if (asleep_.exchange(0, seq_cst) != 0) futex_wake(&asleep_);
}

void gpu_agent::sleep(clock::duration limit) {
  // Others change what is read below under a lock that is also taken here, and then read `asleep_`.
  asleep_.store(1, seq_cst);
  bool stay_up = stopping_.load(seq_cst);
  if (limit == forever) {
    const std::lock_guard guard(lock_);
    stay_up = stay_up || busy_.load(relaxed) || (takes_from_cores() && !owner_.threads.for_anywhere.empty());
  }
  if (!stay_up) futex_wait(&asleep_, 1, limit);
  asleep_.store(0, relaxed);
}

void gpu_agent::serve() {
  pthread_setname_np(pthread_self(), "tandem-gpu");
  spin_wait pacing(forever, owner_.threads.single_cpu());
  clock::time_point last_progress = clock::now();
  clock::time_point last_look = last_progress;
  clock::time_point last_poll = last_progress;
  unsigned submissions = 0;
  unsigned waiter_polls = 0;
  std::uint64_t progress = 0;
  bool others_poll = false;
  clock::duration stand_back = tuning::agent_stand_back;

  while (!stopping_.load(relaxed)) {
    const clock::time_point now = clock::now();
    if (now - last_look >= stand_back) {
      last_look = now;
      const unsigned before = std::exchange(submissions, submissions_.load(relaxed));
      const bool waiter_polled =
          std::exchange(waiter_polls, waiter_polls_.load(relaxed)) != waiter_polls || submitter_polling_.load(relaxed);
      if (waiter_polled || before / tuning::sends_between_polls != submissions / tuning::sends_between_polls)
        last_poll = now;
      // Competing with a submitter for its cache lines would slow it until it seemed to need the help.
      others_poll = waiter_polled || (submissions != before && now - last_poll < tuning::longest_unpolled);
      // Each look costs the poller a cache miss, so look less often the longer it keeps at it.
      stand_back = others_poll ? std::min<clock::duration>(stand_back + 1us, tuning::longest_stand_back)
                               : tuning::agent_stand_back;
      if (others_poll || std::exchange(progress, batches_sent.read()) != progress) last_progress = now;
    }
    if (!others_poll) {
      if (wants_polling() && poll()) {
        last_progress = now;
        pacing.restart();
      }
      last_poll = now;
    }

    const clock::duration quiet = now - last_progress;
    if (quiet > tuning::agent_linger && !busy_.load(relaxed)) {
      sleep(forever);
      last_progress = clock::now();
      pacing.restart();
    } else if (quiet > tuning::agent_patience) {
      check_for_fault();
      sleep(tuning::agent_nap);
    } else {
      pacing.pause();
    }
  }
}

}  // namespace tandem::detail
