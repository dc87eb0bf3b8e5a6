#include "scheduler/post_office.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/listener.hpp"

namespace tandem::detail {

post_office::~post_office() {
  if (gpu::word* const bell = doorbell_.load(relaxed)) deallocate_shared(*owner_.memory, bell, gpu::line_bytes);
}

doorbell post_office::new_doorbell() {
  const std::lock_guard lock(mutex_);
  if (!is_open()) {
    doorbell_.store(::new (allocate_shared(*owner_.memory, 1, gpu::line_bytes, gpu::line_bytes)) gpu::word{0}, release);
  }
  return {doorbell_.load(relaxed), last_tone_ += tone_step};
}

void post_office::add(std::shared_ptr<listener> added) {
  std::vector<std::shared_ptr<listener>> forgotten;  // outlives the lock, since a handler's destructor may come here
  const std::lock_guard lock(mutex_);
  if (listeners_.size() == listeners_.capacity()) {
    // One that was destroyed by its own handler may still have a thread to be joined.
    const auto is_needed = [](const auto& each) {
      return !each->is_retired() || (each->has_core() && !each->is_closed());
    };
    const auto rest = std::ranges::partition(listeners_, is_needed);
    forgotten.assign(rest.begin(), rest.end());
    listeners_.erase(rest.begin(), rest.end());
    listeners_.reserve(2 * listeners_.size());
  }
  listeners_.push_back(std::move(added));
}

void post_office::answer(gpu::word& bell) {
  const gpu::word rung = gpu::crossing::observe(bell);
  if (answered_.load(relaxed) == rung) return;
  const std::lock_guard lock(mutex_);
  answered_.store(rung, relaxed);
  for (const std::shared_ptr<listener>& each : listeners_) each->rouse_if_mail();
}

void post_office::take_from_pool(std::span<const unsigned> cpus) {
  const std::lock_guard lock(mutex_);
  taken_cpus_.insert(taken_cpus_.end(), cpus.begin(), cpus.end());
  owner_.threads.keep_off(taken_cpus_);
}

void post_office::return_to_pool(std::span<const unsigned> cpus) noexcept {
  const std::lock_guard lock(mutex_);
  for (const unsigned cpu : cpus) {
    if (const auto found = std::ranges::find(taken_cpus_, cpu); found != taken_cpus_.end()) taken_cpus_.erase(found);
  }
  owner_.threads.keep_off(taken_cpus_);
}

bool post_office::close_all() noexcept {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<listener>> open = insist([&] { return listeners_; });
  lock.unlock();
  const bool any = !std::ranges::all_of(open, std::mem_fn(&listener::is_closed));
  for (const std::shared_ptr<listener>& each : open) each->close();
  return any;
}

doorbell new_doorbell(engine& scheduler) {
  scheduler.refuse_if_forked();
  return scheduler.post.new_doorbell();
}

}  // namespace tandem::detail
