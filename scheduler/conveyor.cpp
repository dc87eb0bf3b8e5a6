// An attendant's round. conveyor_choice.cpp has how it picks each piece.
#include "scheduler/conveyor.hpp"

#include "scheduler/execute.hpp"
#include "scheduler/linker.hpp"
#include "scheduler/submit.hpp"

namespace tandem::detail {

struct conveyor::attendant {
  using result = void;
  using callable = attendant;
  static constexpr bool declares = true;
  static constexpr work_traits traits{.counted = false};

  // Orders nothing, but tells the checking mode what a stage may give its children. Read, a view could skip this.
  void declare(needs& sink) const {
    needs whole;
    if (checking) line.declare(whole);
    for (viewed_range view : whole.views.all()) {
      if (view.writes()) view.mode = access::write;
      sink.views.push_back(view);
    }
  }
  void run(void*) const { called_by != nullptr ? line.attend(*called_by) : line.conclude(); }

  conveyor& line;
  bool* called_by;  // null for the last, which reports an error
};

conveyor::conveyor(engine& scheduler, stage_list stages, std::size_t in_flight, std::string_view name)
    : scheduler_(scheduler), line_(scheduler, std::move(stages), in_flight, name), slots_(in_flight) {
  awaited_.reserve(line_.stations.size());
}

void conveyor::start() {
  children_ = &own_children();
  line_.belong_to(*children_->enclosing);
  attendants_ = 1;
  attend(summoned_);
}

handle conveyor::new_attendant(bool* called_by) {
  task_record& task = *insist([&] { return &make_task<attendant, host_compiler>(attendant{*this, called_by}); });
  task.where = placement::cpu;
  task.why = reason::asked_for;
  insist([&] {
    annotate(task, {}, children_->enclosing, false);
    if (called_by == nullptr) give_name(task, name_of(*children_->enclosing));
  });
  children_->admit_from_child(task);
  return handle(&task);
}

[[gnu::noinline]] void conveyor::submit_attendant(bool* called_by, std::span<const handle> earlier) {
  const handle task = new_attendant(called_by);
  linker edges(scheduler_, *task.record());
  for (const handle& each : earlier) insist([&] { edges.follow(each.record()->weak(), edge_kind::data); });
  edges.start();
}

[[gnu::flatten]] void conveyor::attend(bool& called_by) {
  const std::lock_guard guard(lock_);
  called_by = false;
  for (piece work = next_piece(nullptr); work.at != nullptr; work = next_piece(work.at)) {
    lock_.unlock();
    if (work.summons) submit_attendant(&summoned_);
    outcome done = serve(work);
    lock_.lock();
    account_for(work, done);
  }
  leave();
}

conveyor::outcome conveyor::serve(const piece& work) {
  outcome done;
  std::optional<pool::blocked> lending;
  if (work.lends_place) lending.emplace(scheduler_.threads, *this_worker);
  if (work.timed) done.begun = clock::now();
  try {
    const std::span<const station> route = work.sweeps ? line_.stations : std::span(work.at, 1);
    for (std::size_t number = work.first_slot; done.passed < work.count; ++done.passed) {
      if (!line_.pass(route, slots_[number], number, *children_)) break;
      if (!work.sweeps) number = after(number);
    }
  } catch (...) {
    done.error = std::current_exception();
  }
  if (work.timed) done.ended = clock::now();
  return done;
}

void conveyor::account_for(const piece& work, outcome& done) {
  station& at = *work.at;
  at.busy = false;
  if (work.is_brief) --at_hand_;
  if (at.makes_tasks) senders_ = senders_ - 1;
  if (work.sweeps) {
    for (station& each : line_.stations) each.next += done.passed;
  } else {
    const unsigned following = &at == &line_.stations.back() ? 0 : at.index + 1;
    for (std::size_t i = 0, number = work.first_slot; i < done.passed; ++i, number = after(number)) {
      slots_[number].waits_at = following;
    }
  }
  if (done.passed != work.count) end_at(work.first + done.passed, std::move(done.error));
  if (work.timed) note_time(work, done);
}

// A slow run counts in full, since nobody may have been summoned to work beside it.
void conveyor::note_time(const piece& work, const outcome& done) {
  const std::span<station> route = work.sweeps ? line_.stations : std::span(work.at, 1);
  const float each = nanoseconds_in(done.ended - done.begun) / static_cast<float>(work.count * route.size());
  for (station& at : route) {
    at.item_ns = work.first == 0 ? each : std::max(each, std::lerp(at.item_ns, each, tuning::stage_weight));
  }
  if (work.at->index != 0 || done.ended - rested_at_ < tuning::piece_time) return;
  rested_at_ = done.ended;
  if (scheduler_.threads.saturated()) rest_source();
}

// An endless stream would otherwise keep its threads from all other tasks.
[[gnu::noinline]] void conveyor::rest_source() {
  if (std::exchange(resting_, true)) return;
  ++attendants_;
  queue_behind_others(scheduler_, *new_attendant(&resting_).record());
}

void conveyor::end_at(std::uint64_t item, std::exception_ptr cause) {
  if (item >= end_) return;
  end_ = item;
  error_ = std::move(cause);
}

[[gnu::noinline]] void conveyor::leave() {
  if (--attendants_ != 0 || !error_) return;
  std::vector<handle> stragglers;
  for (const slot& each : slots_) {
    if (each.sent.record() != nullptr) insist([&] { stragglers.push_back(each.sent); });
  }
  submit_attendant(nullptr, stragglers);
}

// In the source's order, no item after the one that failed would have been begun, so their errors do not count.
void conveyor::conclude() {
  for (const failure_ref& each : children_->errors.take_undelivered()) each->deliver();
  std::rethrow_exception(error_);
}

}  // namespace tandem::detail
