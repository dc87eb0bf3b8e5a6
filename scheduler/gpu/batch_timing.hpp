// What a device's batches show about it: how long tasks take and how much work it has.
#pragma once

#include "runtime/channel.hpp"
#include "scheduler/gpu/ring_batch.hpp"

namespace tandem::detail {

class tracer;

// The caller keeps calls apart, except for those marked as open to any thread.
class batch_timing {
 public:
  // `trace` may be null.
  batch_timing(const device_description&, unsigned device, const channel&, tracer* trace);

  // For a task that has joined a batch.
  void add_load(ring_batch& to, float more) {
    to.load += more;
    load_ = load_ + more;
  }
  // For a batch whose tasks have no costs of their own.
  float load_of_usual_batch() const { return usual_batch_ / static_cast<float>(description_.workers); }

  void note_sending(ring_batch&);
  // `is_last` if nothing else is in flight or being filled.
  void note_completion(const ring_batch&, gpu::completion, bool is_last);
  // For a timed batch.
  void trace_run(const batch::entry&, const ring_batch&, gpu::completion) const;

  // Open to any thread. All are in nanoseconds.
  // What the unretired batches are expected to take of the whole device.
  float load() const { return load_; }
  // What a task that finds the workers resident and idle takes, besides its own running.
  float round_trip() const { return round_trip_; }
  // How much of a full device's time one task takes.
  float occupancy_of(const task_costs&) const;

 private:
  bool is_crowded() const { return 4 * channel_.in_flight() >= 3 * description_.workers; }
  void add_sample(const ring_batch&, float step, clock::time_point now) const;

  const device_description& description_;
  const unsigned device_;
  const channel& channel_;
  tracer* const trace_;
  relaxed_atomic<float> load_;
  float usual_batch_ = 0;
  estimate round_trip_;
};

}  // namespace tandem::detail
