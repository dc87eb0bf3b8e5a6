// What an attendant does next, under the conveyor's lock: which items it takes, whom it calls, and whether it lingers.
#include "scheduler/conveyor.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/spin_wait.hpp"

#include <ranges>

namespace tandem::detail {
namespace {

bool is_brief(const station& at, float expected_ns) {
  if (at.makes_tasks) return expected_ns < tuning::brief_send_ns;
  return at.follows_tasks && expected_ns < tuning::brief_piece_ns;
}

}  // namespace

bool conveyor::has_arrived_at(const station& at) const {
  return at.next < end_ && slots_[at.next_slot].waits_at == at.index;
}

bool conveyor::has_item(station& at) {
  if (!has_arrived_at(at)) return false;
  if (!at.follows_tasks) return true;
  const task_record& sent = *slots_[at.next_slot].sent.record();
  if (!sent.is_finished()) return false;
  if (sent.has_failed()) end_at(at.next, (*sent.outcome.load(acquire))->cause());
  return at.next < end_;
}

bool conveyor::is_ready(station& at) { return !at.busy && (at.index != 0 || !resting_) && has_item(at); }

// Handing the slowest station to another thread would leave it idle for a microsecond.
bool conveyor::should_stay_at(station& at) {
  const auto is_slower = [&](const station& other) { return other.one_at_a_time && other.item_ns > at.item_ns; };
  return at.one_at_a_time && at.item_ns >= tuning::shared_piece_ns && at.item_ns < tuning::blocking_stage_ns &&
         std::ranges::none_of(line_.stations, is_slower) && is_ready(at) && !scheduler_.threads.saturated();
}

// A source may block at any call, so it never holds on to an item that it has made.
conveyor::piece conveyor::take(station& at) {
  const float most = at.index == 0 ? 1 : tuning::stage_piece_ns / (at.item_ns + 1);
  piece work{.at = &at, .first = at.next, .first_slot = at.next_slot};
  if (const std::size_t swept = at.index == 0 ? items_to_sweep() : 0; swept != 0) {
    work.count = swept;
    at.busy = work.sweeps = work.timed = true;
    return work;
  }
  do {
    slots_[at.next_slot].waits_at = slot::taken;
    at.next_slot = after(at.next_slot);
    ++at.next;
    ++work.count;
  } while (static_cast<float>(work.count + 1) <= most && has_item(at));
  at.busy = at.one_at_a_time;
  work.timed = at.item_ns >= tuning::timed_stage_ns || ++at.untimed % tuning::sampling_period == 0;
  return work;
}

// None unless the line is empty, and a second thread would be of no use.
std::size_t conveyor::items_to_sweep() const {
  float total = 0;
  for (const station& at : line_.stations) {
    if (at.makes_tasks || at.busy || at.next != line_.stations.front().next) return 0;
    total += at.item_ns;
  }
  if (total >= tuning::shared_piece_ns && scheduler_.threads.places() > 1) return 0;
  return static_cast<std::size_t>(std::clamp(tuning::stage_piece_ns / (total + 1), 1.F, tuning::most_swept));
}

bool conveyor::awaits_task(const station& at) const { return at.follows_tasks && !at.busy && has_arrived_at(at); }

void conveyor::watch_tasks() {
  for (station& at : line_.stations) {
    if (at.watched || !awaits_task(at)) continue;
    at.watched = true;
    ++attendants_;
    submit_attendant(&at.watched, {&slots_[at.next_slot].sent, 1});
  }
}

// Later stations come first: that frees slots, keeps an item in one cache, and leaves nothing behind a blocked source.
station* conveyor::latest_ready() {
  for (station& at : line_.stations | std::views::reverse) {
    if (is_ready(at)) return &at;
  }
  return nullptr;
}

bool conveyor::is_worth_lingering() const {
  const auto is_promising = [&](const station& at) {
    return awaits_task(at) || (at.busy && at.item_ns < tuning::blocking_stage_ns);
  };
  return !lingering_ && std::ranges::any_of(line_.stations, is_promising) && !scheduler_.threads.saturated();
}

// Leaving and being summoned again may take a system call on each side. Returns false if nothing happened.
[[gnu::noinline]] bool conveyor::linger() {
  awaited_.clear();
  for (const station& at : line_.stations) {
    if (awaits_task(at)) awaited_.push_back(slots_[at.next_slot].sent.record()->weak());
  }
  const auto is_over = [&] { return has_news_ || !std::ranges::all_of(awaited_, &weak_task::unfinished); };
  lingering_ = true, has_news_ = false, ++at_hand_;
  lock_.unlock();
  spin_wait spin(tuning::wait_spin_time, scheduler_.threads.single_cpu());
  while (!is_over() && !scheduler_.threads.saturated() &&
         ((senders_ == 0 && scheduler_.devices.poll_for_waiter()) || spin.pause())) {}
  const bool happened = is_over();
  lock_.lock();
  lingering_ = false, --at_hand_;
  return happened;
}

// The last attendant should not linger on when the stream is over.
bool conveyor::is_news() {
  const auto is_unwatched = [&](const station& at) {
    return awaits_task(at) && std::ranges::find(awaited_, slots_[at.next_slot].sent.record()->weak().identity,
                                                &weak_task::identity) == awaited_.end();
  };
  return latest_ready() != nullptr || std::ranges::any_of(line_.stations, is_unwatched) ||
         line_.stations.back().next >= end_;
}

station* conveyor::next_station(station* previous) {
  if (previous != nullptr && should_stay_at(*previous)) return previous;
  for (bool may_linger = true;; may_linger = linger()) {
    station* const ready = latest_ready();
    if (ready != nullptr || !may_linger || !is_worth_lingering()) return ready;
  }
}

conveyor::piece conveyor::next_piece(station* previous) {
  station* const chosen = next_station(previous);
  piece work = chosen != nullptr ? take(*chosen) : piece{};
  const float expected = chosen != nullptr ? chosen->item_ns * static_cast<float>(work.count) : 0;
  work.is_brief = chosen != nullptr && is_brief(*chosen, expected);
  // A station that is busy counts too: its attendant may be a stand-in, which retires unless it is lent a place again.
  const auto is_owed_an_item = [&](const station& at) { return at.follows_tasks && at.next < work.first; };
  work.lends_place = expected >= tuning::blocking_stage_ns && chosen->index == 0 &&
                     std::ranges::any_of(line_.stations, is_owed_an_item);
  if (lingering_ && !has_news_ && is_news()) has_news_ = true;
  if (chosen != nullptr && chosen->makes_tasks) senders_ = senders_ + 1;
  if (work.is_brief) ++at_hand_;
  if (at_hand_ != 0) return work;

  watch_tasks();
  work.summons =
      expected >= tuning::shared_piece_ns && !summoned_ && scheduler_.threads.places() > 1 && latest_ready() != nullptr;
  if (work.summons) summoned_ = true, ++attendants_;
  return work;
}

}  // namespace tandem::detail
