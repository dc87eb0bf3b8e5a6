// A listener's turns. listener_waits.cpp has how others wait for them.
#include "scheduler/listener.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/execute.hpp"
#include "scheduler/finisher.hpp"
#include "scheduler/submit.hpp"

#include <fmt/format.h>

namespace tandem::detail {
namespace {

clock::duration checked_poll_time(double seconds) {
  if (!(seconds >= 0)) throw error(fmt::format("actor_options::poll_seconds is {}, and must be 0 or more", seconds));
  const std::chrono::duration<double> span(seconds);
  return span < std::chrono::years(100) ? std::chrono::ceil<clock::duration>(span) : forever;
}

class in_handler {
 public:
  explicit in_handler(listener& of) : outer_(std::exchange(this_listener, &of)) {}
  in_handler(const in_handler&) = delete;
  in_handler& operator=(const in_handler&) = delete;
  ~in_handler() { this_listener = outer_; }

 private:
  listener* outer_;
};

}  // namespace

// Only an actor's own turns appear in traces. The others submit a task that does.
template <bool Counted>
struct listener::turn {
  using result = void;
  using callable = listener;
  static constexpr bool declares = false;
  static constexpr work_traits traits{.counted = Counted};

  void run(void*) const { of->take_turns(); }

  std::shared_ptr<listener> of;
};

listener::listener(engine& scheduler, std::unique_ptr<recipient> mail, const listening& how, const modifiers& extra)
    : scheduler_(scheduler),
      how_(how),
      extra_(extra),
      poll_time_(checked_poll_time(how.poll_seconds)),
      recipient_(std::move(mail)) {
  if (extra.predecessors.empty() && !extra.group) return;
  throw error("the policy of an actor or a subscription takes a name and a priority, but not after or within");
}

std::string listener::label() const {
  const std::string_view what = how_.is_actor ? "actor" : "subscription";
  return extra_.name.empty() ? fmt::format("an unnamed {}", what) : fmt::format("{} \"{}\"", what, extra_.name);
}

void listener::start() {
  try {
    settle_in();
  } catch (...) {
    state_.store(asleep, relaxed);
    dispose();
    throw;
  }
}

void listener::settle_in() {
  if (how_.home == residence::gpu) {
    const stepping_outside as_the_application;
    last_mail_ = clock::now();
    state_.store(awake, relaxed);
    take_turn();
  } else if (has_core()) {
    core_.emplace(scheduler_.threads.budget());
    scheduler_.post.take_from_pool(core_->cpus());
    thread_ = std::thread([self = shared_from_this()] { self->live_on_core(); });
    core_->pin(thread_.native_handle());
    rouse();
  }
}

void listener::rouse_if_mail() noexcept {
  if (state_.load(seq_cst) != asleep) return;
  const std::lock_guard lock(mutex_);  // keeps the recipient
  if (state_.load(relaxed) == asleep && recipient_->has_mail()) rouse();
}

void listener::wake() noexcept { has_core() ? futex_wake(&state_) : queue_turn(false); }

// Two listeners that rouse each other would keep a thread to its own deque for ever.
void listener::queue_turn(bool behind_others) noexcept {
  const engine::visit staying(scheduler_);
  const stepping_outside as_the_application;
  const bool runs_handler = how_.is_actor && how_.home == residence::pool;
  const handle task(insist([&] {
    task_record& made = runs_handler ? make_task<turn<true>, host_compiler>(turn<true>{shared_from_this()})
                                     : make_task<turn<false>, host_compiler>(turn<false>{shared_from_this()});
    admit_unready(scheduler_, made, placement::cpu, extra_);
    return &made;
  }));
  behind_others = ++turns_ % tuning::turns_in_a_row == 0 || behind_others;
  behind_others ? queue_behind_others(scheduler_, *task.record()) : make_ready(scheduler_, *task.record());
}

void listener::take_turns() noexcept {
  const stepping_outside as_the_application;
  for (unsigned handled = 0; handled < tuning::messages_in_a_turn; ++handled) {
    if (!wants_turn() && fall_asleep()) return;
    try {
      if (wants_turn() && take_turn()) return;
    } catch (...) {
      fail_with(std::current_exception());
    }
  }
  queue_turn(true);
}

// Returns whether the turn has passed to a task.
bool listener::take_turn() {
  const in_handler meanwhile(*this);
  task_record* const task = recipient_->take_turn(scheduler_);
  if (task != nullptr) follow(*task);
  return task != nullptr;
}

void listener::follow(task_record& task) {
  admit_unready(scheduler_, task, how_.tasks, extra_);
  const handle kept(&task);
  // With no costs it has a whole worker, and a batch to itself.
  if (how_.home == residence::gpu) task.portable().costs = nullptr;
  running_.store(static_cast<job*>(&task), relaxed);
  const weak_task earlier = task.weak();
  insist([&] {
    submit_chore(scheduler_, {&earlier, 1}, [self = shared_from_this(), kept] { self->after_task(*kept.record()); });
  });
  make_ready(scheduler_, task);
}

void listener::after_task(const task_record& task) noexcept {
  running_.store(nullptr, relaxed);
  task.has_failed() ? stop(*task.outcome.load(acquire)) : recipient_->task_has_ended();
  if (std::exchange(handled_before_, recipient_->handled()) != handled_before_) last_mail_ = clock::now();
  ++turns_ % tuning::turns_in_a_row == 0 ? queue_turn(true) : take_turns();
}

bool listener::wants_turn() {
  if (is_stopped()) return false;
  return recipient_->has_mail() || (how_.home == residence::gpu && clock::now() - last_mail_ < poll_time_);
}

// Returns false if the caller still owns the turn.
bool listener::fall_asleep() noexcept {
  if (is_stopped()) drop_mail(*recipient_);
  std::shared_ptr<recipient> unwanted;  // outlives the lock
  const std::lock_guard lock(mutex_);
  if (stopped_.load(relaxed)) {
    if (disposed_) unwanted = std::move(recipient_);
    return state_.store(retired, release), true;
  }
  state_.store(asleep, seq_cst);
  std::uint32_t expected = asleep;
  return !recipient_->has_mail() || !state_.compare_exchange_strong(expected, awake);
}

// A message may hold what others wait for, such as an event for the reply, or may own this very actor.
void listener::drop_mail(recipient& of) noexcept {
  const in_handler meanwhile(*this);
  of.drop_mail();
}

void listener::fail_with(const std::exception_ptr& cause) noexcept {
  const failure_ref logged = insist([&] { return std::make_shared<failure>(cause, label()); });
  scheduler_.outside.errors.add(logged, 0);
  stop(logged);
}

void listener::stop(const failure_ref& cause) noexcept {
  const std::lock_guard lock(mutex_);
  if (!error_) error_ = cause;
  if (stopped_.load(relaxed)) return;
  stopped_.store(true, release);
  recipient_->stop(cause != nullptr);
  std::uint32_t expected = asleep;
  if (state_.compare_exchange_strong(expected, retired) && has_core()) futex_wake(&state_);
}

void listener::live_on_core() noexcept {
  pthread_setname_np(pthread_self(), "tandem-actor");
  for (std::uint32_t seen = 0; (seen = state_.load(acquire)) != retired;) {
    if (seen == asleep) {
      futex_wait(&state_, asleep);
      continue;
    }
    try {
      while (poll_for_mail()) take_turn();
    } catch (...) {
      fail_with(std::current_exception());
    }
    fall_asleep();
  }
}

bool listener::poll_for_mail() {
  const bool shares_cpu = scheduler_.threads.single_cpu();
  clock::time_point idle_since{};
  for (unsigned looks = 1; !stopped_.load(relaxed); ++looks) {
    if (recipient_->has_mail()) return true;

    shares_cpu ? void(sched_yield()) : cpu_relax();
    if (looks % tuning::looks_between_clocks != 0) continue;
    const clock::time_point now = clock::now();
    if (idle_since == clock::time_point{}) idle_since = now;
    if (now - idle_since >= poll_time_) return false;
  }
  return false;
}

}  // namespace tandem::detail
