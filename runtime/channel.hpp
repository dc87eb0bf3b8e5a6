// The host's end of the ring in tandem/gpu/ring.hpp, and the leases of the workers that serve it.
//
// Invariant: oldest_ <= issued_ <= oldest_ + ring_slots, and every ticket below oldest_ is retired.
// Whoever publishes must go on calling take_completions() and keep_workers() until the batch is retired: a lease may
// end at any moment, and it is the host that notices.
// The caller keeps calls apart, except for has_news().
#pragma once

#include "runtime/address_space.hpp"
#include "runtime/sync.hpp"

#include <array>
#include <bit>

namespace tandem::detail {

class channel {
 public:
  channel(backend& device, address_space& memory, bool heavy);
  channel(const channel&) = delete;
  channel& operator=(const channel&) = delete;
  ~channel();

  bool has_room() const { return issued_.load(relaxed) - oldest_.load(relaxed) < gpu::ring_slots; }
  gpu::word issue_ticket();
  gpu::word age_of(gpu::word ticket) const { return issued_.load(relaxed) - ticket; }
  // The unretired ticket that uses a slot.
  gpu::word ticket_in(unsigned slot) const {
    const gpu::word oldest = oldest_.load(relaxed);
    return oldest + (slot - oldest) % gpu::ring_slots;
  }
  // One of ring_slots buffers, for any batch to use.
  unsigned char* payload(std::size_t index) { return host_->payloads[index]; }

  // Fills in the packet's look_ahead. Tickets may be published in any order.
  void publish(gpu::word ticket, gpu::packet&);
  // Stops the recallable batches among those issued so far, before their next step.
  void recall();
  // Starts a lease if batches are waiting and the last one is over. It may be asked to leave room for other kernels.
  void keep_workers(bool leave_room);
  bool lease_over() const;
  unsigned workers() const { return terms_.workers; }
  unsigned in_flight() const { return in_flight_.load(relaxed); }

  // Whether take_completions() or keep_workers() has something to do.
  bool has_news() const;
  // Calls take(ticket, completion) for each batch that is over, and retires it.
  template <class Take>
  void take_completions(Take take) {
    for_each_completion([&](gpu::word ticket, gpu::completion news) {
      take(ticket, news);
      retire(ticket);
      return true;
    });
  }
  // The readings of a timed batch that is over.
  const gpu::word* clocks_of(gpu::word ticket) const { return host_->clocks[ticket % gpu::ring_slots]; }
  // Why a member failed, if it did. Ask for every member before the next call of keep_workers().
  std::optional<std::string> take_failure(unsigned worker, unsigned member);
  void retire(gpu::word ticket);

 private:
  enum class slot_state : std::uint8_t { unpublished, published, retired };

  // Goes on while visit(ticket, completion) returns true. Tickets are drawn in order, so a batch can be over only if
  // each earlier one that is not has had a worker to itself.
  template <class Visit>
  void for_each_completion(Visit visit) const {
    unsigned not_over = 0;
    for (gpu::word ticket = oldest_.load(relaxed), end = issued_.load(relaxed); ticket < end; ++ticket) {
      if (slots_[ticket % gpu::ring_slots].load(relaxed) != slot_state::published) continue;
      // Pairs with the release in tell_host().
      const gpu::word bits = std::atomic_ref(host_->completions[ticket % gpu::ring_slots]).load(acquire);
      const bool over = (bits & gpu::packet::lap_bit) == gpu::lap_of(ticket);
      if (over ? !visit(ticket, std::bit_cast<gpu::completion>(bits)) : ++not_over > terms_.workers) return;
    }
  }

  bool completion_waiting() const;

  backend& device_;
  gpu::lease terms_;
  owned_block host_memory_, notes_memory_;
  private_device_memory device_memory_, spill_memory_;
  gpu::host_block* host_;

  std::atomic<gpu::word> issued_{0}, oldest_{0};
  std::atomic<unsigned> in_flight_{0};
  std::atomic<gpu::word> leases_started_{0};
  std::array<std::atomic<slot_state>, gpu::ring_slots> slots_{};
};

}  // namespace tandem::detail
