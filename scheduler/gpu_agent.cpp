#include "scheduler/gpu_agent.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/finisher.hpp"
#include "scheduler/gpu_links.hpp"

#include <ranges>

namespace tandem::detail {

gpu_agent::gpu_agent(engine& owner, backend& device, worker_class served)
    : tasks_run(dispatcher_.tasks_run),
      batches_sent(dispatcher_.batches_sent),
      batches_retired(dispatcher_.batches_retired),
      owner_(owner),
      device_(device),
      description_(device.description()),
      class_(served),
      dispatcher_(owner, device, served),
      thread_(&gpu_agent::serve, this) {}

// An idle device gets a task at once. A busy one gets what has gathered by the next poll.
void gpu_agent::after_change() {
  if (dispatcher_.device_is_idle()) dispatcher_.flush_due();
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
    task.portable().links.store(links.release(), release);
    dispatcher_.send_early(task);
    after_change();
  }
  if (busy_.load(relaxed)) rouse();
}

void gpu_agent::recall_cancellable() {
  const std::lock_guard guard(lock_);
  dispatcher_.recall_cancellable();
}

bool gpu_agent::wants_from_cores() {
  const std::size_t length = takes_from_cores() ? owner_.threads.for_anywhere.rough_size() : 0;
  return length != 0 && owner_.placer.device_might_take(class_.device, {length - 1, unserved_ns_});
}

// Takes more and more at a time for as long as they suit the device, and puts back those that do not.
void gpu_agent::take_from_cores() {
  shared_queue& queue = owner_.threads.for_anywhere;
  std::array<job*, tuning::most_taken_at_once> taken;
  for (std::size_t wanted = 1; wants_from_cores(); wanted = std::min(2 * wanted, taken.size())) {
    std::span<job*> left = std::span(taken).first(queue.take(std::span(taken).first(wanted), 1));
    if (left.empty()) return;
    own_takings_.add();
    for (const std::size_t behind = queue.rough_size(); !left.empty(); left = left.subspan(1)) {
      auto& task = static_cast<task_record&>(*left.front());
      if (!task.claim_from_queue()) continue;
      if (!owner_.placer.give_to_device(task, class_.device, {behind + left.size() - 1, unserved_ns_})) {
        task.pending.store(task_record::claimable, release);
        for (job* const each : left | std::views::reverse) queue.push_front(each);
        return owner_.threads.announce();
      }
      gpu_agent& its_agent = owner_.devices.agent_for(task);
      if (task.kind->is_native()) {
        owner_.natives.send(task);
      } else if (&its_agent != this) {
        its_agent.send(task);
      } else if (!dispatcher_.join_newest_batch(task)) {
        dispatcher_.send(task);
      }
    }
  }
}

bool gpu_agent::wants_polling() { return needs_poll_.load(relaxed) || (!broken() && dispatcher_.has_news()); }

[[gnu::noinline]] void gpu_agent::poll_if_due(bool more_is_coming) {
  const clock::time_point now = clock::now();
  if (now - clock::time_point(signs_.submitter_polled_at) < tuning::time_between_polls) return;
  signs_.submitter_polled_at = now;
  const unsigned polls = signs_.submitter_polls | 1U;
  signs_.submitter_polls = polls;
  poll(more_is_coming);
  signs_.submitter_polls = polls + 1;
}

[[gnu::noinline]] bool gpu_agent::poll(bool more_is_coming) {
  if (!lock_.try_lock()) return false;
  // They are finished without the lock. Copying a few out keeps the dispatcher's vector and its capacity.
  std::array<task_record*, 512> few;
  std::vector<task_record*> many;
  std::span<task_record* const> returned;
  {
    const std::lock_guard guard(lock_, std::adopt_lock);
    dispatcher_.collect();
    take_from_cores();
    dispatcher_.flush_due(more_is_coming);
    if (dispatcher_.returned.size() <= few.size()) {
      returned = {few.begin(), std::ranges::copy(dispatcher_.returned, few.begin()).out};
    } else {
      returned = many = std::move(dispatcher_.returned);
    }
    dispatcher_.returned.clear();
    after_change();
  }
  if (busy_.load(relaxed)) rouse();
  if (returned.empty()) return false;

  finisher(owner_, finisher::role::polls).take_back(returned);
  return true;
}

bool gpu_agent::poll_for_waiter() {
  if (!busy_.load(relaxed)) return false;
  signs_.waiter_polls = signs_.waiter_polls + 1;
  if (!wants_polling() || !poll()) return false;
  if (!busy_.load(relaxed)) dispatcher_.end_stream();
  return true;
}

gpu_agent::idle_polling::idle_polling(gpu_agent* agent)
    : agent_(agent != nullptr && agent->busy_.load(relaxed) && agent->idle_poller_.try_lock() ? agent : nullptr) {
  if (agent_ != nullptr) submissions_ = agent_->signs_.submissions;
}

void gpu_agent::idle_polling::end() {
  if (agent_ != nullptr) std::exchange(agent_, nullptr)->idle_poller_.unlock();
}

void gpu_agent::idle_polling::poll() {
  if (agent_ != nullptr && agent_->signs_.submissions != submissions_) end();  // a submitter does its own
  if (agent_ != nullptr) agent_->poll_for_waiter();
}

void gpu_agent::check_for_fault() {
  const std::optional<std::string> cause = broken() ? std::nullopt : insist([&] { return device_.fault(); });
  if (!cause) return;
  const std::lock_guard guard(lock_);
  if (dispatcher_.fault().empty()) dispatcher_.abandon(*cause);
  dispatcher_.collect();
  after_change();
  rouse();
}

}  // namespace tandem::detail
