// Turns the readings of one device's clock into the host's time.
#pragma once

#include "runtime/clock.hpp"
#include "runtime/sync.hpp"

#include <algorithm>
#include <mutex>

namespace tandem::detail {

// Any thread may call it.
class device_clock {
 public:
  struct readings {
    std::uint64_t begun, ended;
    double ticks_per_microsecond;
  };

  // Work ran after it was sent and before the host heard of it. Keeping the clocks' offset within what each piece
  // allows finds it to a microsecond or two, and follows any drift.
  void align(readings ran, clock::time_point sent, clock::time_point heard) {
    const std::lock_guard guard(lock_);
    if (ticks_per_microsecond_ == 0) {
      origin_ = ran.begun;
      ticks_per_microsecond_ = ran.ticks_per_microsecond;
    }
    offset_ = std::min(std::max(offset_, sent - since_origin(ran.begun)), heard - since_origin(ran.ended));
  }

  // Call align() first.
  clock::time_point on_host(std::uint64_t reading) const {
    const std::lock_guard guard(lock_);
    return offset_ + since_origin(reading);
  }

 private:
  clock::duration since_origin(std::uint64_t reading) const {
    const auto ticks = static_cast<double>(static_cast<std::int64_t>(reading - origin_));
    return std::chrono::duration_cast<clock::duration>(1us * (ticks / ticks_per_microsecond_));
  }

  mutable spin_lock lock_;
  std::uint64_t origin_ = 0;
  double ticks_per_microsecond_ = 0;
  clock::time_point offset_;
};

}  // namespace tandem::detail
