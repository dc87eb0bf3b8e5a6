#pragma once

#include "scheduler/engine.hpp"

namespace tandem::detail {

// What the placer asks of a device about tasks of one type, whether they would go down a ring or into a stream.
class device_outlook {
 public:
  device_outlook(const engine& scheduler, const task_costs& costs, unsigned device)
      : costs_(costs),
        ring_(scheduler.devices.agent_for(costs.kind, device)),
        streams_(costs.kind.is_native() ? &scheduler.natives : nullptr),
        device_(device) {}

  bool is_usable() const { return !ring_.broken() && (streams_ == nullptr || (device_ == 0 && !streams_->broken())); }
  bool is_idle() const { return streams_ != nullptr ? streams_->is_idle() : ring_.is_idle(); }
  // Whether one more could start at once.
  bool has_room() const { return streams_ != nullptr ? streams_->has_free_streams() : ring_.has_free_workers(); }
  float round_trip() const { return streams_ != nullptr ? tuning::native_call_ns : ring_.round_trip(); }
  float occupancy() const { return streams_ != nullptr ? native_agent::occupancy(costs_) : ring_.occupancy(costs_); }
  float time_to_finish() const {
    return streams_ != nullptr ? streams_->time_to_finish(costs_) : ring_.time_to_finish(costs_);
  }

 private:
  const task_costs& costs_;
  const gpu_agent& ring_;
  const native_agent* streams_;
  unsigned device_;
};

}  // namespace tandem::detail
