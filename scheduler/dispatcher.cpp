#include "scheduler/dispatcher.hpp"

#include "scheduler/engine.hpp"
#include "scheduler/gpu_links.hpp"

#include <fmt/format.h>

#include <ranges>

namespace tandem::detail {

dispatcher::dispatcher(engine& owner, backend& device, bool heavy)
    : owner_(owner), device_(device), memory_(owner.memory->space), channel_(device, memory_, heavy) {
  for (std::size_t i = 0; i < batches_.size(); ++i) {
    batches_[i].payload = channel_.payload(i);
    unused_.push_back(&batches_[i]);
  }
}

void dispatcher::send_anew(task_record& task) {
  if (!backlog_.empty() || !has_room_for({})) return backlog_.push_back(&task);
  task.pending.store(1, relaxed);
  place(task, {});
  if (!followers_.empty()) send_waiting();
}

bool dispatcher::has_room_for(const prerequisites& first) const {
  // A batch that waits keeps a worker from others. Some stay free, or a long chain would hold up everything behind it.
  const unsigned workers = channel_.workers();
  const bool may_wait = waiting_batches_ < std::max(workers - workers / 8, 8U);
  return !fault_.empty() || (channel_.has_room() && (first.batches.empty() || may_wait));
}

gpu::word dispatcher::entry_of(const gpu_kind& kind) {
  if (last_entry_.first != &kind) {
    auto found = entries_.find(&kind);
    if (found == entries_.end()) found = entries_.emplace(&kind, device_.entry_address(kind)).first;
    last_entry_ = *found;
  }
  return last_entry_.second;
}

// One-thread tasks gather by type, and follow their predecessors within a batch, which saves a trip through memory.
// A task is never added where it would make ready tasks wait, or wait itself without needing to.
dispatcher::ticketed_batch* dispatcher::join_open_batch(task_record& task, gpu::word entry,
                                                        const prerequisites& first) {
  const bool is_ready = first.batches.empty();
  const gpu::word newest = first.batches.newest();
  for (ticketed_batch* const candidate : open_ | std::views::reverse) {
    if (!is_ready && candidate->ticket < newest) break;
    const bool follows_within = !is_ready && candidate->ticket == newest;
    const bool waits_outside = first.batches.has_any_before(candidate->ticket);
    if (waits_outside ? candidate->waits.empty() : is_ready && !candidate->waits.empty()) continue;
    if (!candidate->add(task, entry, follows_within ? first.first_step : 0, follows_within, memory_)) continue;
    candidate->waits.add_before(first.batches, candidate->ticket);
    return candidate;
  }
  return nullptr;
}

void dispatcher::refuse_if_failed(const task_record& task) const {
  if (!fault_.empty()) throw error(fmt::format("{} did not run: the GPU has failed ({})", task.label(), fault_));
}

dispatcher::ticketed_batch& dispatcher::open_batch(const task_record& task, const prerequisites& first) {
  // A packet's parity tells only two laps apart, so a batch must be published long before its slot is polled again.
  if (open_.size() == tuning::most_open_batches ||
      (!open_.empty() && channel_.age_of(open_.front()->ticket) > gpu::ring_slots / 4)) {
    flush();
  }
  refuse_if_failed(task);
  const gpu::word ticket = channel_.issue_ticket();
  ticketed_batch& fresh = *(by_slot_[ticket % gpu::ring_slots] = unused_.back());
  unused_.pop_back();
  fresh.reset(fresh.payload + gpu::payload_bytes,
              {gpu::payload_bytes, tuning::most_steps, device_.description().team_size});
  fresh.stored = nullptr;
  fresh.ticket = ticket;
  fresh.open = fresh.unretired = true;
  fresh.waits = first.batches;
  if (!fresh.waits.empty()) ++waiting_batches_;
  open_.push_back(&fresh);
  return fresh;
}

void dispatcher::place(task_record& task, const prerequisites& first) {
  const gpu_kind& kind = *task.kind->gpu;
  const bool is_stored = task.kind == &stored_batch::kind;
  ticketed_batch* home = nullptr;
  try {
    refuse_if_failed(task);
    const gpu::word entry = is_stored ? 0 : entry_of(kind);
    if (!is_stored && !kind.team) home = join_open_batch(task, entry, first);
    if (home == nullptr) {
      home = &open_batch(task, first);
      if (is_stored) home->stored = &task;
      if (!is_stored) home->add(task, entry, 0, true, memory_);
    }
  } catch (...) {
    return hand_back_failed(task, std::current_exception());
  }
  task.step = static_cast<std::uint8_t>(is_stored ? 0 : home->members().back().step);
  task.slot.store(static_cast<std::uint16_t>(home->ticket % gpu::ring_slots), relaxed);
  note_followers(task);
  if (is_stored || kind.team) first.batches.empty() ? publish(*home) : flush();
}

void dispatcher::publish(ticketed_batch& full) {
  gpu::packet packet{};
  if (full.stored != nullptr) {
    const auto& stored = *static_cast<const stored_batch*>(full.stored->payload());
    const std::size_t skipped = stored.plan.offset_of(stored.first_step);
    packet.payload = stored.on_device + skipped;
    packet.bytes = static_cast<std::uint16_t>(stored.plan.encoded_bytes() - skipped);
    packet.steps = static_cast<std::uint16_t>(stored.plan.steps() - stored.first_step);
  } else {
    packet.bytes = static_cast<std::uint16_t>(full.encoded_bytes());
    packet.steps = static_cast<std::uint16_t>(full.steps());
    if (packet.bytes > sizeof packet.inline_payload) packet.payload = full.payload;
    full.encode(packet.payload != nullptr ? full.payload : packet.inline_payload);
  }
  full.waits.encode(full.ticket, packet);
  channel_.publish(full.ticket, packet);

  full.open = false;
  std::erase(open_, &full);
  if (owner_.trace) full.sent_at = clock::now();
  batches_sent.add();
  keep_workers();
}

void dispatcher::flush() {
  while (!open_.empty()) publish(*open_.front());
}

void dispatcher::keep_workers() {
  try {
    if (fault_.empty()) channel_.keep_workers();
  } catch (const error& refusal) {
    abandon(refusal.what());
  }
}

// Sending ahead of predecessors

std::optional<dispatcher::prerequisites> dispatcher::prerequisites_of(task_record& task) {
  prerequisites first;
  gpu::word newest = 0;
  // The latest predecessors are the least likely to have been sent.
  for (const weak_task& earlier : task.links()->predecessors() | std::views::reverse) {
    const std::uint16_t slot = earlier.record().slot.load(acquire);
    if (!earlier.unfinished() || slot == task_record::ran_on_device) continue;
    if (slot >= gpu::ring_slots) return std::nullopt;
    const gpu::word ticket = channel_.ticket_in(slot);
    if (ticket > newest) first.first_step = 0;
    if (ticket >= newest) first.first_step = std::max(first.first_step, earlier.record().step + 1U);
    newest = std::max(newest, ticket);
    first.batches.add(ticket);
  }
  // A predecessor that failed was logged before it finished. Whether that skips this task is decided the ordinary way.
  if (owner_.error_logs_in_use.load(relaxed) != 0 || task.has_failed()) return std::nullopt;
  return first;
}

// Returns false if the task could go but there is no room.
bool dispatcher::try_early(task_record& task) {
  if (task.slot.load(relaxed) != task_record::not_sent) return true;
  const std::optional<prerequisites> first = prerequisites_of(task);
  if (!first) return true;
  if (!has_room_for(*first)) return false;
  std::uint32_t pending = task.pending.load(relaxed);
  do {
    if (pending == 0 || pending == task_record::claimable) return true;  // it has become ready meanwhile
  } while (!task.pending.compare_exchange_weak(pending, pending + 1, acq_rel));
  place(task, *first);
  return true;
}

void dispatcher::send_early(task_record& task) {
  if (!followers_.empty() || !try_early(task)) {
    add_handle(task);
    followers_.emplace_back(&task);
  }
  if (!followers_.empty()) send_waiting();
}

void dispatcher::note_followers(task_record& sent) {
  if ((sent.life.load(relaxed) & task_record::has_successors) == 0 || !sent.lock()) return;
  sent.successors.for_each([&](edge each) {
    task_record& later = each.to();
    if (later.kind->gpu == nullptr || &scope_of(later) != &scope_of(sent) || later.links() == nullptr) return;
    add_handle(later);
    followers_.emplace_back(&later);
  });
  sent.unlock();
}

void dispatcher::send_waiting() {
  while (!backlog_.empty() && has_room_for({})) {
    task_record& next = *backlog_.front();
    backlog_.pop_front();
    next.pending.store(1, relaxed);
    place(next, {});
  }
  while (!followers_.empty() && try_early(*followers_.front().record())) followers_.pop_front();
}

}  // namespace tandem::detail
