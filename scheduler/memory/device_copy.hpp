// The device memory behind one cached buffer, as it is at this moment.
//
// Invariant: the memory is replaced only while no task that views the buffer can be packed or run. While there is
// none, the device uses the host's bytes in place, and so there is nothing to move.
#pragma once

#include "runtime/address_space.hpp"
#include "scheduler/deps/range_set.hpp"

#include <mutex>

namespace tandem::detail {

enum class copy_side : std::uint8_t { host, device };

// A buffer's copy in device memory. Any thread may call any member.
class device_copy {
 public:
  device_copy(address_space&, byte_range host, std::string_view name);
  device_copy(const device_copy&) = delete;
  device_copy& operator=(const device_copy&) = delete;
  ~device_copy() { replace({}); }

  byte_range host() const { return host_; }
  std::size_t size() const { return host_.end - host_.begin; }
  // "cached buffer \"name\"", or "a cached buffer".
  const std::string& label() const { return label_; }

  // Zeroed, or null if the device has no room.
  owned_block try_allocate() const noexcept;
  void replace(owned_block) noexcept;
  bool has_memory() const { return memory_.load(relaxed) != nullptr; }

  // Where the device finds the host's byte at `address`.
  void* translate(std::uintptr_t address) const noexcept;

  // Returns the bytes moved. After one failure the device's side is never trusted again.
  std::size_t move_to(copy_side, const range_set&);

  // The same without waiting. It throws, having done no harm, if move_to() should be used instead.
  std::size_t start_moving_to(copy_side, const range_set&, device_stream&) const;
  bool moves_in_streams() const { return space_.device().description().copies_in_streams; }

  // What the device has now, or nothing if it has failed, which its tasks are told of.
  std::vector<unsigned char> read(byte_range) const;

  // The error for a task that would use `range` on that side, if a failure has left it without the right values.
  std::exception_ptr loss_within(byte_range range, copy_side) const;
  bool has_failed() const { return failed_.load(relaxed); }
  void throw_if_lost(byte_range range, copy_side user) const {
    if (const std::exception_ptr cause = loss_within(range, user)) std::rethrow_exception(cause);
  }

 private:
  template <class Copy>
  std::size_t move_rows(copy_side to, const range_set&, Copy) const;
  [[noreturn]] void fail(copy_side to, const range_set&, const char* cause);
  error loss() const;

  address_space& space_;
  const byte_range host_;
  const std::string label_;
  std::atomic<std::byte*> memory_{nullptr};  // ordered by the edges between tasks

  std::atomic<bool> failed_{false};
  mutable std::mutex mutex_;  // guards the rest
  std::string cause_;
  range_set lost_;  // what the host needed and never got
};

}  // namespace tandem::detail
