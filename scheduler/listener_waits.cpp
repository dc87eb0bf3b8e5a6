// Waiting for a listener: for room in its inbox, for its mail to be handled, or for it to retire.
// A device may be what makes the progress, and it wakes nobody, so these waits poll.
#include "scheduler/absence.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/listener.hpp"
#include "scheduler/spin_wait.hpp"

#include <fmt/format.h>

#include <vector>

namespace tandem::detail {
namespace {

job* job_of_caller() { return this_worker != nullptr ? static_cast<job*>(this_worker->current) : nullptr; }

// A thread that sleeps until a listener has got on. One list for the process, as with tasks' waits.
class held_thread {
 public:
  held_thread(const listener& awaited, const std::function<bool()>& done) : awaited_(awaited), done_(done) {}
  held_thread(const held_thread&) = delete;
  held_thread& operator=(const held_thread&) = delete;
  ~held_thread() {
    if (!listed_) return;
    const std::lock_guard lock(mutex);
    unlist();
  }

  // Lets other threads find a cycle through this one.
  void list() {
    const std::lock_guard lock(mutex);
    if (!std::exchange(listed_, true)) next_ = std::exchange(all, this);
  }

  // While the mutex is held no listed thread goes on, so what each waits for cannot come about within the cycle.
  bool breaks_cycle() {
    list();
    const std::lock_guard lock(mutex);
    std::vector<const held_thread*> ahead{this};
    for (std::size_t i = 0; i < ahead.size(); ++i) {
      if (ahead[i]->done_()) continue;
      const listener& awaited = ahead[i]->awaited_;
      if (holds_up(awaited)) return unlist(), true;
      for (const held_thread* other = all; other != nullptr; other = other->next_) {
        if (other->holds_up(awaited) && std::ranges::find(ahead, other) == ahead.end()) ahead.push_back(other);
      }
    }
    return false;
  }

 private:
  bool holds_up(const listener& other) const { return other.is_held_up_by(inside_, at_); }

  void unlist() {
    held_thread** link = &all;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
    listed_ = false;
  }

  static inline std::mutex mutex;
  static inline held_thread* all = nullptr;

  const listener* const inside_ = this_listener;
  job* const at_ = job_of_caller();
  const listener& awaited_;
  const std::function<bool()>& done_;
  bool listed_ = false;
  held_thread* next_ = nullptr;
};

// Calls `between` before each nap.
template <class Done, class Between>
void poll_until(const Done& done, const Between& between) {
  worker* const self = this_worker;
  if (self == nullptr || self->owner.threads.places() > 1) {
    for (spin_wait spin(tuning::wait_spin_time, false); !done() && spin.pause();) {}
  }
  if (done()) return;
  std::optional<pool::blocked> lending;
  if (self != nullptr) lending.emplace(self->owner.threads, *self);
  absence away(nullptr);
  for (clock::duration nap = tuning::agent_nap; !done();
       nap = std::min<clock::duration>(2 * nap, tuning::first_wait_check)) {
    if (nap == tuning::first_wait_check) between();
    if (nap == tuning::first_wait_check && self != nullptr) self->owner.threads.ensure_progress();
    std::this_thread::sleep_for(nap);
    away.look_for_stalls();
  }
}

}  // namespace

bool listener::is_held_up_by(const listener* inside, job* at) const {
  const awaited_id running = running_.load(relaxed);
  return inside == this || (at != nullptr && running != nullptr && is_needed_by(*at, running));
}

bool listener::holds_caller() const { return is_held_up_by(this_listener, job_of_caller()); }

void listener::await(const std::function<bool()>& done) {
  origin_.refuse_if_inherited();
  const std::function<bool()> over = [&] { return done() || is_stopped(); };
  if (over()) return;
  const auto refuse = [&] {
    throw error(
        fmt::format("a handler waits for {}, which cannot go on before it: the waits form a cycle; "
                    "use try_send, or a larger inbox",
                    label()));
  };
  if (holds_caller()) refuse();
  held_thread held(*this, over);
  poll_until(over, [&] {
    if (held.breaks_cycle()) refuse();
  });
}

std::shared_ptr<recipient> listener::share_recipient() {
  const std::lock_guard lock(mutex_);
  return recipient_;
}

void listener::await_mail_so_far() {
  const std::shared_ptr<recipient> mail = share_recipient();
  if (!mail) return;
  const mail_count sent = mail->sent();
  rouse_if_mail();  // sooner than the post office might
  await([&] {
    const mail_count handled = mail->handled();
    return handled[0] >= sent[0] && handled[1] >= sent[1];
  });
}

failure_ref listener::error_so_far() {
  const std::lock_guard lock(mutex_);
  return error_;
}

// A cycle is better broken by a waiter that can throw, so those get time to find it first.
bool listener::await_retirement() {
  const clock::time_point patient_until = clock::now() + tuning::longest_wait_check;
  bool is_in_cycle = false;
  const std::function<bool()> retired_yet = [&] { return is_retired(); };
  held_thread held(*this, retired_yet);
  poll_until([&] { return is_in_cycle || is_retired(); },
             [&] {
               held.list();
               is_in_cycle = clock::now() > patient_until && held.breaks_cycle();
             });
  return !is_in_cycle;
}

void listener::close() noexcept {
  if (holds_caller()) return stop(nullptr);
  if (is_closed()) return;
  try {
    await_mail_so_far();
  } catch (...) {  // NOLINT(bugprone-empty-catch): in a cycle, what is left is dropped
  }
  stop(nullptr);
  if (!insist([&] { return await_retirement(); })) return;

  const std::shared_ptr<recipient> mail = share_recipient();
  const std::lock_guard one_at_a_time(closing_);
  if (is_closed()) return;
  if (mail) drop_mail(*mail);
  if (thread_.joinable()) thread_.join();
  if (core_) scheduler_.post.return_to_pool(core_->cpus());
  core_.reset();
  closed_.store(true, release);
}

void listener::dispose() noexcept {
  close();
  std::shared_ptr<recipient> unwanted;  // outlives the lock
  const std::lock_guard lock(mutex_);
  disposed_ = true;
  if (is_retired()) unwanted = std::move(recipient_);
}

listener_handle::listener_handle(engine& scheduler, std::unique_ptr<recipient> mail, const listening& how,
                                 const modifiers& extra)
    : listener_(std::make_shared<listener>(scheduler, std::move(mail), how, extra)) {
  scheduler.post.add(listener_);
  listener_->start();
}

listener_handle::~listener_handle() {
  if (listener_ && !listener_->is_inherited()) listener_->dispose();
}

void listener_handle::close() const noexcept {
  if (listener_ && !listener_->is_inherited()) listener_->close();
}

void listener_handle::wait() const {
  if (!listener_) return;
  listener_->await_mail_so_far();
  if (const failure_ref cause = listener_->error_so_far()) {
    cause->deliver();
    std::rethrow_exception(cause->cause());
  }
}

void rouse(listener& receiver) noexcept { receiver.rouse(); }

bool await_room(listener& receiver, bool (*has_room)(const void*), const void* inbox) {
  receiver.await([&] { return has_room(inbox); });
  if (!receiver.is_stopped()) return true;
  if (receiver.error_so_far()) throw error(fmt::format("{} has failed, and takes no more messages", receiver.label()));
  return false;
}

}  // namespace tandem::detail
