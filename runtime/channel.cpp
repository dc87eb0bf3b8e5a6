#include "runtime/channel.hpp"

#include "runtime/retry_on_oom.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstring>

namespace tandem::detail {

namespace {

// With one worker polling, a stream of team tasks was 4.5 times slower than with sixteen.
constexpr unsigned most_look_ahead = 15;

std::size_t spill_bytes(const device_description& device) {
  return device.most_teams == 1 ? 0 : gpu::team_bytes * gpu::most_teams * device.workers;
}

std::size_t notes_bytes(const device_description& device) {
  return sizeof(gpu::failure_note) * device.workers * device.team_size;
}

std::optional<std::string> take_note(gpu::failure_note& note) {
  if (!note.written) return std::nullopt;
  std::string why = note.text;
  note.written = false;
  return why;
}

// Pairs with the acquire in poll_packet().
void write_line(gpu::word* to, const gpu::word* words, gpu::word parity) {
  for (unsigned i = 0; i < gpu::packet::head_words; ++i) {
    std::atomic_ref(to[i]).store((words[i] & ~gpu::packet::lap_bit) | parity, release);
  }
}

gpu::word top_bits_of(const gpu::word* line) {
  gpu::word bits = 0;
  for (unsigned i = 0; i < gpu::packet::head_words; ++i) bits |= (line[i] >> 63) << i;
  return bits;
}

}  // namespace

channel::channel(backend& device, address_space& memory)
    : device_(device),
      workers_(device.description().workers),
      host_memory_(own_shared(memory, sizeof(gpu::host_block), gpu::line_bytes)),
      notes_memory_(own_shared(memory, notes_bytes(device.description()), gpu::line_bytes)),
      device_memory_(allocate_private(device, sizeof(gpu::device_block))),
      spill_memory_(allocate_private(device, spill_bytes(device.description()))),
      host_(static_cast<gpu::host_block*>(host_memory_.get())),
      result_copy_(static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(device_memory_.get()) +
                                               offsetof(gpu::device_block, results) -
                                               reinterpret_cast<std::uintptr_t>(host_->payloads))),
      leases_(device.description(), common_terms(device.description())) {
  detached_grids_.reserve(gpu::ring_slots);
}

channel::~channel() { device_.drain(); }

gpu::lease channel::common_terms(const device_description& device) const {
  gpu::lease terms = usual_terms(device);
  terms.host = host_;
  terms.device = static_cast<gpu::device_block*>(device_memory_.get());
  terms.notes = static_cast<gpu::failure_note*>(notes_memory_.get());
  terms.spill = static_cast<unsigned char*>(spill_memory_.get());
  terms.result_copy = result_copy_;
  return terms;
}

const void* channel::copy_of(const void* result) const {
  return reinterpret_cast<const void*>(reinterpret_cast<std::intptr_t>(result) + result_copy_);
}

bool channel::is_reserved(gpu::word ticket) const {
  return std::ranges::any_of(
      detached_grids_, [&](const detached_grid& each) { return (ticket - each.ticket) % gpu::done_flag_slots == 0; });
}

gpu::word channel::issue_ticket() {
  assert(has_room());
  const gpu::word ticket = issued_.load(relaxed);
  issued_.store(ticket + 1, relaxed);
  return ticket;
}

void channel::publish(gpu::word ticket, gpu::packet& packet) {
  const std::size_t slot = ticket % gpu::ring_slots;
  const bool is_grid = packet.kind == gpu::grid_packet;
  const bool parity = completion_parities_[packet.buffer] = !completion_parities_[packet.buffer];
  packet.completion_parity = parity;
  packet.look_ahead = std::min(2 * in_ring(), most_look_ahead) & most_look_ahead;
  if (is_grid) {
    assert(has_room_for_shares(packet.steps) && (grids_.empty() || grids_.back().ticket < ticket));
    packet.ticket = ticket & gpu::packet::ticket_mask;
    packet.tail_parity = tail_parities_[slot] = !tail_parities_[slot];
    reinterpret_cast<gpu::grid_step*>(packet.inline_payload)->first_share =
        shares_issued_ % (gpu::word{2} * gpu::share_slots);
    retry_on_oom([&] { grids_.push_back({ticket, shares_issued_, packet.steps}); });
    shares_issued_ += packet.steps;
    ++grids_in_ring_;
    leases_.note_grid();
  } else if (in_ring() - grids_in_ring_ > leases_.batch_workers()) {
    leases_.note_many_batches();
  }

  std::array<gpu::word, gpu::packet::head_words> head;
  std::memcpy(head.data(), &packet, sizeof head);
  head[0] |= top_bits_of(head.data());
  if (is_grid) {
    std::array<gpu::word, gpu::packet::head_words> tail;
    std::memcpy(tail.data(), packet.inline_payload + gpu::inline_batch_bytes, sizeof tail);
    head[0] |= top_bits_of(tail.data()) << head.size();
    write_line(host_->packets[slot] + head.size(), tail.data(), packet.tail_parity != 0 ? gpu::packet::lap_bit : 0);
  }
  write_line(host_->packets[slot], head.data(), gpu::lap_of(ticket, gpu::ring_slots));
  slots_[slot].store({packet.buffer, slot_state::published, parity, is_grid}, relaxed);
  in_ring_.store(in_ring() + 1, relaxed);
}

void channel::recall() {
  std::atomic_ref(host_->recalled_before).store(issued_.load(relaxed), release);  // pairs with is_recalled()
}

bool channel::completion_waiting() const {
  bool found = false;
  for_each_in_ring([&](gpu::word, sent, gpu::completion) {
    found = true;
    return false;
  });
  for (unsigned i = detached_count_.load(relaxed); i-- != 0 && !found;)
    found = completion_of(detached_[i].load(relaxed)).has_value();
  return found;
}

bool channel::has_news() const {
  return completion_waiting() || (in_ring() != 0 && leases_.has_ended()) || leases_.has_confirmation();
}

std::optional<gpu::lease> channel::next_lease(bool leaves_room, bool may_take_over) {
  if (in_ring() == 0 || (!may_take_over && !leases_.has_ended())) return std::nullopt;
  const unsigned live = leases_.live_slots();
  if (completion_waiting()) return std::nullopt;
  return leases_.next(
      {oldest_.load(relaxed), issued_.load(relaxed), oldest_share(), shares_issued_, grids_in_ring_ != 0}, live,
      leaves_room);
}

std::optional<std::string> channel::take_failure(unsigned worker, unsigned thread) {
  auto* const notes = static_cast<gpu::failure_note*>(notes_memory_.get());
  return take_note(notes[std::size_t{worker} * device_.description().team_size + thread]);
}

std::optional<std::string> channel::take_failure_of_grid(std::size_t buffer) {
  return take_note(host_->grid_notes[buffer]);
}

void channel::leave_ring(gpu::word ticket) {
  std::atomic<sent>& slot = slots_[ticket % gpu::ring_slots];
  assert(slot.load(relaxed).state == slot_state::published);
  if (slot.load(relaxed).is_grid) --grids_in_ring_;
  in_ring_.store(in_ring() - 1, relaxed);
  slot.store({0, slot_state::retired, false, false}, relaxed);
  gpu::word oldest = oldest_.load(relaxed);
  for (; slots_[oldest % gpu::ring_slots].load(relaxed).state == slot_state::retired; ++oldest) {
    slots_[oldest % gpu::ring_slots].store({}, relaxed);
  }
  oldest_.store(oldest, relaxed);
  while (!grids_.empty() && grids_.front().ticket < oldest) grids_.pop_front();
}

[[gnu::noinline]] void channel::detach_started() {
  const auto has_started = [&](gpu::word ticket) {
    const grid_shares& grid = *std::ranges::find(grids_, ticket, &grid_shares::ticket);
    for (gpu::word share = grid.first; share < grid.first + grid.count; ++share) {
      if (!host_->share_started[share % gpu::share_slots]) return false;
    }
    return true;
  };
  for (gpu::word ticket = oldest_.load(relaxed); ticket < leases_.abandoned_before(); ++ticket) {
    const sent packet = slots_[ticket % gpu::ring_slots].load(relaxed);
    if (packet.state != slot_state::published || !host_->ticket_started[ticket % gpu::ring_slots]) continue;
    if (packet.is_grid && !has_started(ticket)) continue;
    if (packet.is_grid) detached_grids_.push_back({ticket, packet.buffer});
    const unsigned count = detached_count_.load(relaxed);
    detached_[count].store(packet, relaxed);
    detached_count_.store(count + 1, relaxed);
    leave_ring(ticket);
  }
}

void channel::forget_detached(unsigned index) {
  const std::uint16_t buffer = detached_[index].load(relaxed).buffer;
  std::erase_if(detached_grids_, [&](const detached_grid& each) { return each.buffer == buffer; });
  const unsigned last = detached_count_.load(relaxed) - 1;
  detached_[index].store(detached_[last].load(relaxed), relaxed);
  detached_count_.store(last, relaxed);
}

void channel::retire_all() {
  for (gpu::word ticket = oldest_.load(relaxed), end = issued_.load(relaxed); ticket < end; ++ticket) {
    if (slots_[ticket % gpu::ring_slots].load(relaxed).state == slot_state::published) leave_ring(ticket);
  }
  detached_count_.store(0, relaxed);
  detached_grids_.clear();
}

}  // namespace tandem::detail
