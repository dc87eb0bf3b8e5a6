// Chooses how wide the teams of a batch are and how many run one after another, from the times of earlier batches.
#pragma once

#include "runtime/backend.hpp"
#include "scheduler/task_costs.hpp"

namespace tandem::detail {

struct shape {
  unsigned width = 0;  // how many times the worker is halved
  unsigned rounds = 1;

  bool on_trial = false;

  unsigned teams() const { return 1U << width; }
};

// As TANDEM_SHAPE gives it.
struct fixed_shape {
  unsigned members, rounds;

  shape on(const device_description&) const;
};

// Tells how long teams have kept coming. The caller keeps calls apart, except for end().
class stream_clock {
 public:
  // Returns the nanoseconds that the stream has lasted, or is expected to.
  float note_batch(unsigned batches_out);
  clock::time_point last_batch() const { return last_batch_; }
  void end() { over_ = true; }

 private:
  clock::time_point begun_, last_batch_;
  clock::duration previous_{};
  loose<bool> over_ = true;
};

struct batch_outlook {
  bool urgent;      // the device is idle, or the batch waits for others and so may be on the critical path
  bool crowded;     // most workers have a batch
  float stream_ns;  // how long tasks have kept coming
  float queued_ns;  // how long the device will take over what it has
};

shape choose_shape(task_costs&, unsigned side, const device_description&, const batch_outlook&);

// How much of a full device's time one task takes.
float occupancy(const task_costs&, unsigned side, const device_description&);

}  // namespace tandem::detail
