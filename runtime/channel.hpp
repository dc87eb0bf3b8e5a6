// The host's end of the ring in tandem/gpu/ring.hpp, and the leases of the workers that serve it.
//
// Invariant: oldest_ <= issued_ <= oldest_ + ring_slots, and every ticket below oldest_ is retired.
// Whoever publishes must go on calling next_completion() and keep_workers() until the batch is retired: a lease may
// end at any moment, and it is the host that notices.
// The caller keeps calls apart, except for has_news().
#pragma once

#include "runtime/address_space.hpp"
#include "runtime/sync.hpp"

#include <bitset>

namespace tandem::detail {

class channel {
 public:
  channel(backend& device, address_space& memory);
  channel(const channel&) = delete;
  channel& operator=(const channel&) = delete;
  ~channel();

  bool has_room() const { return issued_ - oldest_ < gpu::ring_slots; }
  gpu::word issue_ticket() { return issued_++; }
  // The unretired ticket that uses a slot.
  gpu::word ticket_in(unsigned slot) const { return oldest_ + (slot - oldest_) % gpu::ring_slots; }
  unsigned char* payload(gpu::word ticket) { return host_->payloads[ticket % gpu::ring_slots]; }

  // Tickets may be published in any order.
  void publish(gpu::word ticket, const gpu::packet&);
  // Starts a lease if batches are waiting and the last one is over.
  void keep_workers();
  unsigned in_flight() const { return in_flight_.load(relaxed); }

  // Whether next_completion() or keep_workers() has something to do.
  bool has_news() const;
  std::optional<gpu::completion> next_completion();
  // Why a member failed, if it did. Ask for every member before the next call of keep_workers().
  std::optional<std::string> take_failure(unsigned worker, unsigned member);
  void retire(gpu::word ticket);

 private:
  bool lease_over() const;
  bool completion_waiting() const;

  backend& device_;
  owned_block host_memory_, notes_memory_, device_memory_;
  gpu::host_block* host_;
  gpu::lease terms_;

  gpu::word issued_ = 0;
  gpu::word oldest_ = 0;
  std::bitset<gpu::ring_slots> retired_early_;
  std::atomic<unsigned> in_flight_{0};
  std::atomic<gpu::word> leases_started_{0};
  std::atomic<gpu::word> completions_read_{0};
};

}  // namespace tandem::detail
