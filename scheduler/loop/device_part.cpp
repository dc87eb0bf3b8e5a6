#include "scheduler/loop/device_part.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/core/wait.hpp"
#include "scheduler/placement/device_offload.hpp"
#include "scheduler/task/extras.hpp"

namespace tandem::detail {
namespace {

std::size_t iterations_for_device(const task_costs& costs, std::size_t count) {
  const double wanted = static_cast<double>(costs.split.device_part()) * static_cast<double>(count);
  return std::clamp<std::size_t>(static_cast<std::size_t>(wanted), 1, count - 1);
}

}  // namespace

device_part::device_part(worker& self, task_record& loop, std::size_t count)
    : self_(self), costs_(*loop.costs()), size_(iterations_for_device(costs_, count)) {
  loop.kind->gpu->grid->shorten(loop.payload(), size_);
  task_record& child = new_instance_of(loop);
  try {
    offload_of(self.owner).admit_to_device(child);
  } catch (...) {
    discard(child);
    throw;
  }
  submit_child(self.owner, child, name_of(loop), {}, {});
  child_ = handle(&child);
}

void device_part::await() {
  const clock::time_point cores_ended = clock::now();
  await_children(self_);
  if (!child_.record()->has_failed()) costs_.add_split_run(cores_ended - begun_, clock::now() - begun_, clock::now());
}

}  // namespace tandem::detail
