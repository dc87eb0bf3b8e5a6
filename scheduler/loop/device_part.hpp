// The first iterations of a loop that is split between the sides. They run on the first device, as a child that borrows
// the loop's arguments, while the loop's own task runs the others on the cores.
#pragma once

#include "scheduler/costs/task_costs.hpp"
#include "scheduler/pool/worker.hpp"

#include <tandem/task.hpp>

namespace tandem::detail {

class device_part {
 public:
  // For the calling thread's task, which has `count` iterations. Submits the child.
  device_part(worker& self, task_record& loop, std::size_t count);

  // Below the loop's count, and above 0.
  std::size_t size() const { return size_; }
  // Call when the cores are done. An error of the child fails the loop when that ends, as any child's does.
  void await();

 private:
  worker& self_;
  task_costs& costs_;
  const std::size_t size_;
  const clock::time_point begun_ = clock::now();
  handle child_;
};

}  // namespace tandem::detail
