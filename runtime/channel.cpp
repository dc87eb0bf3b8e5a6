#include "runtime/channel.hpp"

#include "runtime/lease_terms.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace tandem::detail {
namespace {

// With one worker polling, a stream of team tasks was 4.5 times slower than with sixteen.
constexpr unsigned most_look_ahead = 15;
// A library's kernel may need a multiprocessor to itself. An eighth of the workers occupy at most a quarter of them.
constexpr unsigned fewer_to_leave_room = 8;

std::size_t spill_bytes(const gpu::lease& terms) {
  return terms.most_teams == 1 ? 0 : gpu::team_bytes * terms.most_teams * terms.workers;
}

std::size_t notes_bytes(const device_description& device) {
  return sizeof(gpu::failure_note) * device.workers * device.team_size;
}

}  // namespace

channel::channel(backend& device, address_space& memory, bool heavy)
    : device_(device),
      terms_(usual_terms(device.description(), heavy)),
      host_memory_(own_shared(memory, sizeof(gpu::host_block), gpu::line_bytes)),
      notes_memory_(own_shared(memory, notes_bytes(device.description()), gpu::line_bytes)),
      device_memory_(allocate_private(device, sizeof(gpu::device_block))),
      spill_memory_(allocate_private(device, spill_bytes(terms_))),
      host_(static_cast<gpu::host_block*>(host_memory_.get())) {
  terms_.host = host_;
  terms_.device = static_cast<gpu::device_block*>(device_memory_.get());
  terms_.notes = static_cast<gpu::failure_note*>(notes_memory_.get());
  terms_.spill = static_cast<unsigned char*>(spill_memory_.get());
}

channel::~channel() { device_.drain(); }

gpu::word channel::issue_ticket() {
  const gpu::word ticket = issued_.load(relaxed);
  issued_.store(ticket + 1, relaxed);
  return ticket;
}

void channel::publish(gpu::word ticket, gpu::packet& batch) {
  batch.look_ahead = static_cast<std::uint8_t>(std::min(2 * in_flight(), most_look_ahead));
  auto words = std::bit_cast<std::array<gpu::word, gpu::packet::words>>(batch);
  for (unsigned i = 1; i < words.size(); ++i) words[0] |= (words[i] >> 63) << i;
  gpu::word* const slot = host_->packets[ticket % gpu::ring_slots];
  for (unsigned i = 0; i < words.size(); ++i) {
    // Pairs with the acquire in poll_packet().
    std::atomic_ref(slot[i]).store((words[i] & ~gpu::packet::lap_bit) | gpu::lap_of(ticket), release);
  }
  slots_[ticket % gpu::ring_slots].store(slot_state::published, relaxed);
  in_flight_.store(in_flight() + 1, relaxed);
}

void channel::recall() {
  std::atomic_ref(host_->recalled_before).store(issued_.load(relaxed), release);  // pairs with is_recalled()
}

bool channel::lease_over() const {
  return std::atomic_ref(host_->leases_ended).load(acquire) == leases_started_.load(relaxed);  // pairs with end_lease()
}

bool channel::completion_waiting() const {
  bool found = false;
  for_each_completion([&](gpu::word, gpu::completion) {
    found = true;
    return false;
  });
  return found;
}

bool channel::has_news() const { return completion_waiting() || (in_flight() != 0 && lease_over()); }

void channel::keep_workers(bool leave_room) {
  // Unread completions may refer to failure notes that a new lease would overwrite.
  if (in_flight() == 0 || !lease_over() || completion_waiting()) return;
  terms_.first_ticket = oldest_.load(relaxed);
  ++terms_.number;
  leases_started_.store(terms_.number, relaxed);
  gpu::lease terms = terms_;
  if (leave_room) terms.workers = std::max(1U, terms.workers / fewer_to_leave_room);
  device_.launch(terms);
}

std::optional<std::string> channel::take_failure(unsigned worker, unsigned member) {
  gpu::failure_note& note = terms_.notes[std::size_t{worker} * device_.description().team_size + member];
  if (!note.written) return std::nullopt;
  std::string why = note.text;
  note.written = false;
  return why;
}

void channel::retire(gpu::word ticket) {
  in_flight_.store(in_flight() - 1, relaxed);
  slots_[ticket % gpu::ring_slots].store(slot_state::retired, relaxed);
  gpu::word oldest = oldest_.load(relaxed);
  for (; slots_[oldest % gpu::ring_slots].load(relaxed) == slot_state::retired; ++oldest) {
    slots_[oldest % gpu::ring_slots].store(slot_state::unpublished, relaxed);
  }
  oldest_.store(oldest, relaxed);
}

}  // namespace tandem::detail
