#include "scheduler/memory/loans.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/execute.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/memory/ancestors.hpp"
#include "scheduler/memory/copy_work.hpp"

namespace tandem::detail {
namespace {

constexpr byte_range all_bytes = range_map<weak_task>::everything;

bool comes_before_caller(const scope& other) {
  for (const scope* at = own_children().earlier; at != nullptr; at = at->earlier) {
    if (at == &other) return true;
  }
  return false;
}

struct moving_for_children {
  static constexpr bool only_waits = true;

  void declare(task_accesses& sink) const { declare_written(sink, ranges); }
  std::size_t copy_now() const { return copy->move_to(to, ranges); }
  std::size_t start(device_stream& stream) const { return copy->start_moving_to(to, ranges, stream); }

  std::shared_ptr<device_copy> copy;
  copy_side to;
  range_set ranges;
};

}  // namespace

void submit_transfer_as_child(scheduler_core& owner, const std::shared_ptr<device_copy>& copy, copy_side to,
                              const range_set& ranges) {
  own_children();
  submit_internal_child(owner, make_transfer_task(owner, *copy, to, moving_for_children{copy, to, ranges}));
}

// Writes back what no recall has, and ends a loan. As a writer of the bytes, it keeps their buffer alive.
struct loan_book::closing {
  static constexpr bool only_waits = true;

  void declare(task_accesses& sink) const { declare_written(sink, ranges); }
  std::size_t copy_now() const {
    const std::lock_guard lock(book->mutex_);
    loan_list ended;
    ended.splice(ended.end(), book->loans_, which);
    retry_on_oom([&] { book->write_back(*which, all_bytes, false); });
    return 0;
  }

  loan_book* book;
  loan_list::iterator which;
  range_set ranges;
};

bool loan_book::has_lent(const cached_buffer& buffer) const {
  return std::ranges::any_of(loans_, [&](const loan& each) { return each.buffer == &buffer; });
}

void loan_book::forget(const cached_buffer& buffer) noexcept {
  loans_.remove_if([&](const loan& each) { return each.buffer == &buffer && !each.closed; });
}

template <class Visit>
void loan_book::split(const viewed_range& view, const task_record& parent, Visit visit) {
  const range_set rest = undeclared_part(range_set(view), &parent, access::write);
  range_set declared(view);
  rest.for_each([&](byte_range each) {
    declared.remove(each);
    visit(each, false);
  });
  declared.for_each([&](byte_range each) { visit(each, true); });
}

loan_book::loan* loan_book::find_own(const cached_buffer& buffer, bool declared) {
  const child_scope& home = own_children();
  if (!home.has_loans) return nullptr;
  const auto found = std::ranges::find_if(loans_, [&](const loan& each) {
    return each.home == &home && each.buffer == &buffer && each.declared == declared && !each.closed;
  });
  return found != loans_.end() ? &*found : nullptr;
}

loan_book::loan& loan_book::own(cached_buffer& buffer, bool declared) {
  if (loan* const found = find_own(buffer, declared)) return *found;
  own_children().has_loans = true;
  return loans_.emplace_front(own_children(), buffer, declared);
}

range_set loan_book::lacking(const cached_buffer& buffer, byte_range range, bool declared) {
  range_set rest(range);
  if (const loan* const mine = find_own(buffer, declared)) {
    mine->valid.for_each_within(range, [&](byte_range each) { rest.remove(each); });
  }
  return rest;
}

loan_book::route loan_book::route_for(const cached_buffer& buffer, byte_range range, bool declared,
                                      const task_record& parent) {
  bool is_held = false;
  for (const loan& each : loans_) {
    if (each.buffer != &buffer || !each.held.overlaps(range)) continue;
    if (each.home != &own_children() && !(each.closed && comes_before_caller(*each.home))) return route::none;
    is_held = true;
  }
  if (declared) return route::by_loan;

  // With no writer pending, the coherence state describes the present.
  const viewed_range reading{range, access::read, 0};
  if (!is_held && buffer.unfinished_conflicts(reading).empty()) return route::by_cache;
  // Tasks from outside may be reading the device's bytes.
  std::vector<weak_task> writers;
  collect_conflicts(owner_.outside, reading, writers);
  const bool is_shared =
      undeclared_part(range_set(range), &parent, access::read).bytes_within(range) != range.end - range.begin;
  return writers.empty() && !is_shared ? route::by_loan : route::none;
}

cached_bytes loan_book::to_move(cached_buffer& buffer, const viewed_range& view, const task_record& parent) {
  cached_bytes total{};
  split(view, parent, [&](byte_range part, bool declared) {
    if (loan* const mine = find_own(buffer, declared)) {
      mine->writers.for_each_segment(part, [&](byte_range each, weak_task) {
        total.for_cores += std::min(each.end, part.end) - std::max(each.begin, part.begin);
      });
    }
    lacking(buffer, part, declared).for_each([&](byte_range each) {
      total.for_device += declared ? each.end - each.begin : buffer.stale_bytes(copy_side::device, each);
    });
  });
  return total;
}

bool loan_book::can_lend(cached_buffer& buffer, const viewed_range& view, const task_record& parent) {
  bool can = true;
  split(view, parent, [&](byte_range part, bool declared) {
    lacking(buffer, part, declared).for_each([&](byte_range each) {
      can = can && route_for(buffer, each, declared, parent) != route::none;
    });
  });
  return can;
}

void loan_book::lend(cached_buffer& buffer, const viewed_range& view, const task_record& parent, weak_task child) {
  split(view, parent, [&](byte_range part, bool declared) {
    range_set borrowed, missing;
    lacking(buffer, part, declared).for_each([&](byte_range each) {
      const bool by_cache = route_for(buffer, each, declared, parent) == route::by_cache;
      if (by_cache && !view.writes()) return buffer.upload_now(each);
      borrowed.add(each);
      if (!by_cache) return missing.add(each);
      buffer.stale_on(copy_side::device).for_each_within(each, [&](byte_range stale) { missing.add(stale); });
    });
    if (borrowed.empty() && !view.writes()) return;

    loan& mine = own(buffer, declared);
    borrowed.for_each([&](byte_range each) { mine.held.add(each); });
    if (!missing.empty()) submit_transfer_as_child(owner_, buffer.shared_copy(), copy_side::device, missing);
    borrowed.for_each([&](byte_range each) { mine.valid.add(each); });
    if (!view.writes()) return;
    if (!declared) buffer.note_write(copy_side::host, part);
    retry_on_oom([&] { mine.writers.cover(part, [&](weak_task& writer) { writer = child; }); });
  });
}

void loan_book::use_in_place(cached_buffer& buffer, const viewed_range& view, const task_record& parent) {
  for (const bool declared : {false, true}) {
    loan* const mine = find_own(buffer, declared);
    if (mine == nullptr) continue;
    bring_to_host(*mine, view);
    if (view.writes()) mine->valid.remove(view);
  }
  if (!view.writes()) return;
  undeclared_part(range_set(view), &parent, access::write).for_each([&](byte_range each) {
    buffer.note_write(copy_side::host, each);
  });
}

// A child that was refused for want of memory counts as finished, though an upload or an earlier writer may not be.
void loan_book::find_true_writers(loan& of, byte_range range) {
  if (of.closed) return;
  of.writers.for_each_segment(range, [&](byte_range each, weak_task& writer) {
    if (writer.unfinished()) return;
    std::vector<weak_task> earlier;
    collect_conflicts(*of.home, {each, access::read, 0}, earlier);
    if (!earlier.empty()) writer = earlier.front();
  });
}

void loan_book::write_back(loan& of, byte_range range, bool forgets) {
  find_true_writers(of, range);
  range_set done, pending;
  of.writers.for_each_segment(range, [&](byte_range each, weak_task writer) {
    (writer.unfinished() ? pending : done).add({std::max(each.begin, range.begin), std::min(each.end, range.end)});
  });
  if (!done.empty()) of.buffer->move_now(copy_side::host, done);
  done.for_each([&](byte_range each) { retry_on_oom([&] { of.writers.erase(each); }); });
  if (!forgets) return;
  retry_on_oom([&] { of.valid.remove(range); });
  pending.for_each([&](byte_range each) { retry_on_oom([&] { of.valid.add(each); }); });
}

// The bytes move to a loan of their own, so that a recall finds them until they have been copied.
void loan_book::bring_to_host(loan& from, byte_range range) {
  find_true_writers(from, range);
  loan_list made;
  loan& part = made.emplace_back(*from.home, *from.buffer, from.declared);
  range_set ranges;
  from.writers.for_each_segment(range, [&](byte_range each, weak_task writer) {
    const byte_range within{std::max(each.begin, range.begin), std::min(each.end, range.end)};
    part.writers.cover(within, [&](weak_task& copy) { copy = writer; });
    ranges.add(within);
  });
  if (ranges.empty()) return;
  retry_on_oom([&] { from.writers.erase(range); });
  loans_.splice(loans_.begin(), made);
  submit_closing(loans_.begin(), ranges);
}

void loan_book::submit_closing(loan_list::iterator which, const range_set& after_users_of) noexcept {
  which->closed = true;
  task_record& task = retry_on_oom([&]() -> task_record& {
    return make_task<copy_work<closing, false>, host_compiler>(owner_, closing{this, which, after_users_of});
  });
  retry_on_oom([&] { give_name(task, name_of_transfer(copy_side::host)); });
  submit_internal_child(owner_, task);
}

void loan_book::recall(const cached_buffer& buffer, const viewed_range& view, whose wanted) {
  for (loan& each : loans_) {
    if (each.buffer != &buffer || (wanted == whose::undeclared && each.declared)) continue;
    if (wanted != whose::other_scopes || each.home != &own_children()) write_back(each, view, view.writes());
  }
}

void loan_book::recall_declared() {
  const task_record* const task =
      this_worker->children != nullptr ? this_worker->children->enclosing : enclosing_task();
  for (loan& each : loans_) {
    if (each.declared && each.home->enclosing == task) write_back(each, all_bytes, true);
  }
}

void loan_book::close_own() noexcept {
  child_scope& home = *this_worker->children;
  home.has_loans = false;
  for (auto next = loans_.begin(); next != loans_.end();) {
    const auto each = next++;
    if (each->home != &home || each->closed) continue;
    if (each->held.empty()) {
      loans_.erase(each);
    } else {
      retry_on_oom([&] { find_true_writers(*each, all_bytes); });
      submit_closing(each, each->held);
    }
  }
}

}  // namespace tandem::detail
