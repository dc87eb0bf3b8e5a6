#include "scheduler/gpu/dispatcher.hpp"

#include "scheduler/gpu/fault_errors.hpp"
#include "scheduler/gpu/graph_run.hpp"
#include "scheduler/gpu/tuning.hpp"
#include "scheduler/task/gpu_links.hpp"
#include "scheduler/trace/named_range.hpp"

#include <ranges>

namespace tandem::detail {

dispatcher::dispatcher(const gpu_context& context, backend& device, unsigned index,
                       const relaxed_atomic<bool>& wants_room)
    : table(context, device, index),
      context_(context),
      index_(index),
      wants_room_(wants_room),
      builder_(table, device.description(), index, context.profiler != nullptr) {}

// The backlog is taken to be of the same kind.
float dispatcher::time_to_finish(const task_costs& costs) const {
  const unsigned side = task_costs::side_of(index_);
  const float alone = costs.presumed_time_on(side);
  const bool shares_warps = !costs.kind.gpu->is_team() && !device_is_idle();
  const float running = shares_warps ? std::max<float>(alone, costs.times_on(side)[task_costs::crowded]) : alone;
  const float queued = table.timing.load() + static_cast<float>(backlog_size_ + 1) * table.timing.occupancy_of(costs);
  return table.timing.round_trip() + std::max(running, queued + (has_free_workers() ? 0 : running / 2));
}

std::optional<gpu::word> dispatcher::known_entry(const gpu_kind& kind) {
  if (last_entry_.first != &kind) {
    if (kind.is_graph) return 0;
    const auto found = entries_.find(&kind);
    if (found == entries_.end()) return std::nullopt;
    last_entry_ = *found;
  }
  return last_entry_.second;
}

void dispatcher::add_entry(const gpu_kind& kind, gpu::word code) {
  retry_on_oom([&] { entries_.emplace(&kind, code); });
  if (wanted_entry_ != &kind) return;
  wanted_entry_ = nullptr;
  is_finding_entry_ = false;
  send_waiting();
}

void dispatcher::fail_entry(const gpu_kind& kind, const std::exception_ptr& cause) {
  std::erase_if(followers_, [&](const handle& each) { return each.record()->kind->gpu == &kind; });
  std::erase_if(backlog_, [&](task_record* each) {
    if (each->kind->gpu != &kind) return false;
    each->pending.store(1, relaxed);
    table.hand_back_failed(*each, cause);
    return true;
  });
  backlog_size_ = backlog_.size();
  wanted_entry_ = nullptr;
  is_finding_entry_ = false;
  send_waiting();
}

dispatcher::driver_calls dispatcher::take_driver_calls(bool may_take_over) {
  driver_calls calls;
  if (!table.fault().empty()) return calls;
  if (wanted_entry_ != nullptr && !std::exchange(is_finding_entry_, true)) calls.entry_of = wanted_entry_;
  if (table.ring.leases().should_close(wants_room_)) table.ask_to_close();
  calls.lease = table.ring.next_lease(wants_room_, may_take_over);
  return calls;
}

// After a fault everything can be placed, which hands it back.
[[gnu::always_inline]] inline bool dispatcher::can_place(const task_record& task, const prerequisites& first) {
  if (!table.fault().empty()) return true;
  if (known_entry(*task.kind->gpu)) return builder_.has_room_for(task, first);
  if (wanted_entry_ == nullptr) wanted_entry_ = task.kind->gpu;
  return false;
}

void dispatcher::place(task_record& task, const prerequisites& first) {
  const std::string& fault = table.fault();
  if (is_cancelled(task) || (!fault.empty() && task.may_fall_back()))
    return table.hand_back(task, task_record::not_sent);
  start_range(context_.profiler, task);
  try {
    if (!fault.empty()) throw refused_after_fault(task.label(), fault);
    lease_keeper& leases = table.ring.leases();
    builder_.add(task, *known_entry(*task.kind->gpu), first,
                 task.kind->gpu->grid != nullptr ? leases.grid_workers_to_expect(wants_room_) : 0);
  } catch (...) {
    return table.hand_back_failed(task, std::current_exception());
  }
  note_followers(task);
}

// A replay does so only once. Endless ones that overfill the ring would otherwise pass its room among themselves.
static bool overtakes_backlog(task_record& task) {
  return urgency_of(task) == priority::high && !(task.kind->gpu->is_graph && graph_run::of(task).was_suspended());
}

void dispatcher::send(task_record& task) {
  if (!backlog_.empty() || !can_place(task, {})) {
    retry_on_oom([&] { backlog_.insert(overtakes_backlog(task) ? backlog_.begin() : backlog_.end(), &task); });
    backlog_size_ = backlog_.size();
    if (backlog_.front() == &task) send_waiting();
    return;
  }
  task.pending.store(1, relaxed);
  place(task, {});
  if (!followers_.empty()) send_waiting();
}

void dispatcher::send_waiting() {
  while (!backlog_.empty() && can_place(*backlog_.front(), {})) {
    task_record& next = *backlog_.front();
    backlog_.pop_front();
    backlog_size_ = backlog_.size();
    next.pending.store(1, relaxed);
    place(next, {});
  }
  while (!followers_.empty() && try_early(*followers_.front().record())) followers_.pop_front();
}

void dispatcher::collect() {
  table.collect();
  send_waiting();
}

void dispatcher::abandon(std::string_view cause) {
  table.abandon(cause);
  builder_.forget_open();
  send_waiting();
}

[[gnu::always_inline]] inline std::optional<prerequisites> dispatcher::prerequisites_of(task_record& task) {
  prerequisites first;
  gpu::word newest = 0;
  // The latest predecessors are the least likely to have been sent.
  for (const weak_task& earlier : task.links()->predecessors() | std::views::reverse) {
    const std::uint16_t slot = earlier.record().slot.load(acquire);
    if (!earlier.unfinished() || slot == task_record::ran_on_device) continue;
    const ring_batch* const holder = table.batch_in(slot);
    if (holder == nullptr || holder->ticket < table.first_awaitable()) return std::nullopt;
    if (holder->ticket > newest) first.first_step = 0;
    if (holder->ticket >= newest) first.first_step = std::max(first.first_step, earlier.record().step + 1U);
    newest = std::max(newest, holder->ticket);
    first.batches.add(holder->ticket);
  }
  // A predecessor that failed was logged before it finished. Whether that skips this task is decided the ordinary way.
  if (context_.core.error_logs_in_use.load(relaxed) != 0 || task.has_failed()) return std::nullopt;
  return first;
}

// Returns false if the task could go but there is no room.
bool dispatcher::try_early(task_record& task) {
  if (task.slot.load(relaxed) != task_record::not_sent) return true;
  const std::optional<prerequisites> first = prerequisites_of(task);
  if (!first) return true;
  if (!can_place(task, *first)) return false;
  if (task.add_device_share()) place(task, *first);
  return true;
}

void dispatcher::send_early(task_record& task) {
  if (!followers_.empty() || !try_early(task)) add_follower(task);
  if (!followers_.empty()) send_waiting();
}

// A task that is left out goes when it is ready.
void dispatcher::add_follower(task_record& task) {
  if (followers_.size() == tuning::most_followers) return;
  retry_on_oom([&] { followers_.emplace_back(&task); });
  add_handle(task);
}

void dispatcher::note_followers(task_record& sent) {
  if ((sent.life.load(relaxed) & task_record::has_successors) == 0) return;
  if (followers_.size() == tuning::most_followers || !sent.lock()) return;
  sent.successors.for_each([&](edge each) {
    task_record& later = each.to();
    if (later.kind->gpu == nullptr || &scope_of(later) != &scope_of(sent) || later.links() == nullptr) return;
    if (!later.takes_stream && !later.links()->may_follow_kernel && later.device == index_) add_follower(later);
  });
  sent.unlock();
}

}  // namespace tandem::detail
