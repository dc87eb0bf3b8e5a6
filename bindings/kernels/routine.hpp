// A kernel as compiled for one usage, and the kinds of task that run it.
#pragma once

#include "source.hpp"

#include <tandem/kernels/wire.hpp>

#include <atomic>

namespace tandem::kernels {

// Never destroyed, since a runtime remembers what it has learned of a kind by its address.
class routine {
 public:
  // Compiles and loads it, unless this process has the same already.
  static const routine& of(const definition&, const signature&, const usage&, bool for_gpu);

  routine(const definition&, const signature&, const usage&, const wire::exports&, bool for_gpu);

  const wire::exports& code;
  const form shape;
  const bool has_gpu_code;

  // By the slots of a task, those after the arguments included.
  struct slot_use {
    access mode;  // none for a value
    number_type type;
  };
  const std::vector<slot_use> slots;

  task<number> submit(runtime&, const call&, std::span<const wire::slot>) const;

  // Whether its tasks give a number.
  bool has_result() const { return code.returns && shape != form::map; }

  // Whether a loop is better off as one task, which needs no core to share it out and can be sent ahead.
  bool is_small(std::size_t iterations) const;

  // Without loops of its own, a body costs about as much as its text suggests. Any other is timed on the cores.
  const bool may_take_long;
  mutable std::atomic<float> ns_per_iteration{0};

  // A whole task; a loop that is shared out; and a part of that on the device.
  detail::task_kind whole_kind{}, loop_kind{}, part_kind{};

 private:
  detail::gpu_kind whole_on_device_{}, part_on_device_{};
};

}  // namespace tandem::kernels
