// A user-mode queue that runs dispatches one after another.
//
// Invariant: a dispatch's arguments and signal are left alone until that signal has fallen to 0.
#pragma once

#include "runtime/hsa/executable.hpp"
#include "runtime/hsa/memory.hpp"
#include "runtime/hsa/packet_ring.hpp"

#include <deque>
#include <mutex>
#include <span>

namespace tandem::detail::hsa {

// Any thread may call any member.
class queue {
 public:
  queue(const gpu_agent&, const memory&, hsa_queue_type_t = HSA_QUEUE_TYPE_SINGLE);
  queue(const queue&) = delete;
  queue& operator=(const queue&) = delete;
  ~queue() { drain(); }

  template <class Parameter>
  void dispatch(const kernel& code, unsigned groups, unsigned group_size, const Parameter& parameter) {
    dispatch_bytes(code, groups, static_cast<std::uint16_t>(group_size), std::as_bytes(std::span(&parameter, 1)));
  }
  // For other packets, from the thread that dispatches.
  packet_ring& ring() { return ring_; }

  // Sleeps until every dispatch is over, or the queue has failed.
  void drain() noexcept;
  std::optional<std::string> fault() const { return ring_.fault(); }
  void throw_if_failed() const { ring_.throw_if_failed(); }

 private:
  struct slot {
    pool_memory kernargs;
    std::size_t kernarg_bytes;
    owned_signal running;
  };

  void dispatch_bytes(const kernel&, std::uint32_t groups, std::uint16_t group_size, std::span<const std::byte>);
  void await(const slot&) const;
  const slot& free_slot(std::size_t kernarg_bytes);

  std::mutex mutex_;
  const memory& pools_;
  std::deque<slot> slots_;  // the least recently used first

  packet_ring ring_;  // last, so that it goes before what its packets point to
};

}  // namespace tandem::detail::hsa
