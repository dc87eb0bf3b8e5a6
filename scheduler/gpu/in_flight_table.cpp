#include "scheduler/gpu/in_flight_table.hpp"

#include "scheduler/gpu/fault_errors.hpp"
#include "scheduler/gpu/graph_run.hpp"
#include "scheduler/task/extras.hpp"

#include <ranges>

namespace tandem::detail {

namespace {

// The error of a task in the step where the batch stopped, if that task was among those that failed.
std::exception_ptr error_of(const batch& plan, const batch::entry& entry,
                            std::span<const std::optional<std::string>> notes) {
  const std::size_t width = entry.task->kind->gpu->is_team() ? notes.size() / plan.teams() : 1;
  notes = notes.subspan(entry.index * width, width);
  const auto written = std::ranges::find_if(notes, [](const auto& note) { return note.has_value(); });
  if (written == notes.end()) return nullptr;
  return retry_on_oom([&] { return std::make_exception_ptr(failure_of(*entry.task, **written)); });
}

bool is_reduction(const batch& plan) {
  if (plan.entries().size() != 1) return false;
  const gpu_kind& kind = *plan.entries().front().task->kind->gpu;
  return kind.grid != nullptr && kind.grid->reduces();
}

void set_external(gpu::packet& packet, const void* payload) {
  packet.external = 1;
  std::memcpy(packet.inline_payload + gpu::external_address_at, static_cast<const void*>(&payload), sizeof payload);
}

}  // namespace

in_flight_table::in_flight_table(const gpu_context& context, backend& device, unsigned index)
    : ring(device, context.memory),
      timing(device.description(), index, ring, context.trace),
      context_(context),
      team_size_(device.description().team_size),
      first_slot_(index * gpu::ring_slots) {
  for (ring_batch& each : batches_) {
    each.buffer = static_cast<std::uint16_t>(unused_.size());
    each.payload = ring.payload(each.buffer);
    unused_.push_back(&each);
  }
}

ring_batch& in_flight_table::open(gpu::packet_kind kind, const wait_set& waits) {
  ring_batch& fresh = *unused_.back();
  unused_.pop_back();
  assert(!fresh.unretired && fresh.borrowers == 0);
  fresh.ticket = ring.issue_ticket();
  by_ticket_[fresh.ticket % gpu::ring_slots] = &fresh;
  fresh.kind = kind;
  fresh.waits = waits;

  fresh.costs = nullptr;
  fresh.load = 0;
  fresh.open = fresh.unretired = fresh.uniform = true;
  fresh.recallable = false;
  if (kind > gpu::grid_packet) fresh.reset(nullptr, {});
  if (fresh.holds_worker_while_waiting()) ++waiting_batches_;
  ++open_batches_;
  return fresh;
}

void in_flight_table::encode(ring_batch& full, gpu::packet& packet) const {
  const packing how{&context_.cache, this};

  const bool is_grid = full.kind == gpu::grid_packet;
  const std::size_t bytes = full.encoded_bytes();
  const bool fits = bytes <= (is_grid ? sizeof packet.inline_payload : gpu::inline_batch_bytes);
  full.encode(fits ? packet.inline_payload : full.payload, how);
  // A grid's header takes the place of its one step's, and is always in the packet.
  const std::size_t header = is_grid ? sizeof(gpu::step) : 0;
  if (is_grid) ::new (packet.inline_payload) gpu::grid_step(full.as_grid(full.folds));
  if (!fits) set_external(packet, full.payload + header);
  packet.bytes = static_cast<std::uint16_t>(bytes - header);
  packet.steps = static_cast<std::uint16_t>(is_grid ? full.shares : full.steps());
}

void in_flight_table::publish(ring_batch& full) {
  gpu::packet packet;
  std::memset(&packet, 0, full.kind == gpu::grid_packet ? sizeof packet : gpu::line_bytes);
  encode(full, packet);
  full.waits.encode(full.ticket, packet);
  timing.note_sending(full);
  packet.kind = full.kind & 3U;
  packet.buffer = full.buffer;
  packet.recallable = full.recallable;
  packet.timed = full.timed;
  if (full.has_teams && ring.in_ring() <= 1 && is_reduction(full)) packet.is_awaited = true;
  ring.publish(full.ticket, packet);
  full.open = false;
  --open_batches_;
  if (full.kind <= gpu::grid_packet) batches_sent.add();
}

void in_flight_table::ask_to_close() {
  if (has_room()) publish(open(gpu::closing_packet, {}));
}

// No later wait may span such a ticket, since its flag is never set.
[[gnu::noinline]] void in_flight_table::use_up_reserved_tickets() {
  while (ring.has_room() && !unused_.empty() && ring.next_ticket_is_reserved()) {
    ring_batch& empty = open(gpu::empty_packet, {});
    after_last_empty_ = empty.ticket + 1;
    publish(empty);
  }
}

void in_flight_table::borrow_results(ring_batch& reader, task_record& task) noexcept {
  const task_accesses declared = retry_on_oom([&] { return task_accesses(task); });
  for (task_record* const producer : declared.values.all()) {
    ring_batch* const holder = batch_in(producer->slot.load(relaxed));
    if (holder == nullptr || holder == &reader) continue;
    retry_on_oom([&] { reader.borrowed.push_back(holder); });
    ++holder->borrowers;
  }
}

const void* in_flight_table::pending_result(task_record& producer) const {
  const std::uint16_t slot = producer.slot.load(acquire);  // pairs with whichever executor handed it back
  if (slot - first_slot_ < gpu::ring_slots) {
    for (const batch::entry& each : batches_[slot - first_slot_].entries() | std::views::reverse) {
      if (each.task == &producer) return ring.copy_of(each.result);
    }
  }
  // A producer that came back without having run stops its reader too, which so never follows this address.
  return slot == task_record::ran_on_device || producer.is_finished() ? nullptr : ring.copy_of(ring.payload(0));
}

void in_flight_table::collect() {
  if (!fault_.empty()) return;
  ring.take_completions([&](std::size_t buffer, gpu::completion news) { retire(batches_[buffer], news); });
  if (ring.next_ticket_is_reserved()) [[unlikely]]
    use_up_reserved_tickets();
}

[[gnu::noinline]] in_flight_table::failure_notes in_flight_table::take_notes(const ring_batch& over,
                                                                             gpu::completion news) {
  failure_notes notes = retry_on_oom([&] { return failure_notes(team_size_); });
  for (unsigned thread = 0; thread < notes.size(); ++thread) {
    notes[thread] = retry_on_oom([&] {
      return over.kind == gpu::grid_packet ? ring.take_failure_of_grid(over.buffer)
                                           : ring.take_failure(news.worker, thread);
    });
  }
  return notes;
}

void in_flight_table::reuse_if_free(ring_batch& old) {
  if (!old.unretired && old.borrowers == 0) unused_.push_back(&old);
}

void in_flight_table::retire(ring_batch& over, gpu::completion news) {
  assert(over.unretired && !over.open);
  const failure_notes notes = news.failed ? take_notes(over, news) : failure_notes();
  timing.note_completion(over, news, ring.in_flight() == 1 && open_batches_ == 0);
  if (over.is_graph()) {
    retire_graph(over, news, notes);
  } else {
    retire_entries(over, news, notes);
  }
  batches_retired.add();
  if (over.holds_worker_while_waiting()) --waiting_batches_;
  for (ring_batch* const lender : over.borrowed) {
    --lender->borrowers;
    reuse_if_free(*lender);
  }
  over.borrowed.clear();
  over.unretired = false;
  reuse_if_free(over);
}

void in_flight_table::retire_entries(const ring_batch& over, gpu::completion news, const failure_notes& notes) {
  const unsigned steps_begun = news.steps_done + (news.failed ? 1U : 0U);
  std::uint64_t counted = 0;
  for (const batch::entry& each : over.entries()) {
    task_record& task = *each.task;
    if (each.step >= steps_begun) {
      hand_back(task, task_record::not_sent);
      continue;
    }
    counted += task.kind->counted ? 1 : 0;
    if (over.timed) timing.trace_run(each, over, news);
    if (each.step == news.steps_done) [[unlikely]] {
      if (const std::exception_ptr cause = error_of(over, each, notes)) {
        hand_back_failed(task, cause);
        continue;
      }
    }
    if (const auto unpack = task.kind->gpu->unpack) unpack(task.payload(), each.result);
    hand_back(task, task_record::ran_on_device);
  }
  tasks_run.add(counted);
}

[[gnu::noinline]] void in_flight_table::retire_graph(const ring_batch& over, gpu::completion news,
                                                     const failure_notes& notes) {
  const batch::entry& only = over.entries().front();
  task_record& task = *only.task;
  graph_run& replay = graph_run::of(task);
  if (news.steps_done == 0 && !news.failed) {
    replay.note_suspension(over.sent_at);
    return hand_back(task, task_record::not_sent);
  }
  if (over.timed) {
    timing.trace_run(only, over, news);
    replay.extend(task.extras->traced);
  }
  if (!news.failed) {
    tasks_run.add(*static_cast<const gpu::word*>(only.result));
    return hand_back(task, task_record::ran_on_device);
  }
  replay.fail(task, ring.failure_in_graph(over.buffer), notes.front().value_or(""));
  hand_back(task, task_record::failed_on_device);
}

void in_flight_table::hand_back_failed(task_record& task, const std::exception_ptr& cause) {
  task.fail_with(cause);
  hand_back(task, task_record::failed_on_device);
}

void in_flight_table::abandon(std::string_view cause) {
  collect();
  retry_on_oom([&] { fault_ = cause; });
  const auto lose = [&](task_record& task) {
    hand_back_failed(
        task, retry_on_oom([&] { return std::make_exception_ptr(lost_to_fault(label_on_device(task), cause)); }));
  };
  for (ring_batch& lost : batches_) {
    if (!std::exchange(lost.unretired, false)) continue;

    for (const batch::entry& each : lost.entries()) {
      if (lost.open && each.task->may_fall_back()) {
        hand_back(*each.task, task_record::not_sent);
      } else {
        lose(*each.task);
      }
    }
  }
  ring.retire_all();
}

}  // namespace tandem::detail
