// Chooses a grid's executor, and how many blocks run it there.
#pragma once

#include "runtime/kernel_stream.hpp"
#include "scheduler/costs/task_costs.hpp"
#include "scheduler/task/record.hpp"

namespace tandem::detail {

// Into how many teams a resident worker is divided for a task type.
inline unsigned teams_in_block(const gpu_kind& kind, const device_description& device) {
  return kind.is_team() ? std::clamp(256 / kind.team_size, 1U, device.most_teams) : 1;
}

// Of each block of a task type's own kernel.
inline unsigned threads_in_launch(const gpu_kind& kind, const device_description& device) {
  if (device.has_wide_teams && kind.team_size > device.team_size) return kind.team_size;
  return device.team_size / teams_in_block(kind, device);
}

// Of those that serve grids. The worker that reports one grid is late for the next, and so should not be needed.
inline unsigned usable_workers(unsigned workers) { return workers - workers / 16; }

// About how many serve grids while nothing else needs room.
inline unsigned usual_grid_workers(const device_description& device) { return device.workers - device.workers / 8 - 1; }

// One loop on one device.
class grid_plan {
 public:
  // `length` is unset if a task has yet to compute it, and `costs` may be null.
  grid_plan(const gpu_kind&, std::optional<std::size_t> length, task_costs* costs, unsigned side,
            const device_description&);
  grid_plan(task_record& loop, const device_description& device)
      : grid_plan(*loop.kind->gpu, loop.kind->gpu->grid->length(loop.payload()), loop.costs(),
                  task_costs::side_of(loop.device), device) {}

  // Ask once for each loop. While the resident workers leave room for kernels, there are fewer of them.
  bool choose_stream(bool workers_leave_room) const;

  // How many iterations each thread or team of so many resident workers would run.
  float rounds_on(unsigned workers) const;

  // On the resident workers: whether it is run like a team task, and otherwise by how many of `workers`.
  bool takes_one_worker() const;
  unsigned shares(unsigned workers) const;
  // Whether the last block to end has partial results to combine.
  bool folds() const { return reduces() && (!length_ || chunks() > 1); }

  // The device memory that its blocks share.
  std::size_t partial_bytes() const;

  kernel_stream::shape in_launch() const;

 private:
  bool reduces() const { return grid_.reduces(); }
  std::optional<gpu::chunking> chunking() const;
  std::size_t chunks() const;
  std::size_t recurrence_blocks() const;
  // How many blocks could each do something, if `teams` share one.
  std::size_t busy_blocks(unsigned teams) const;
  // Whether a block takes stretches of iterations, one to a few for each thread.
  bool takes_tiles() const { return !reduces() && !grid_.takes_team && !grid_.is_ordered; }
  // How many blocks would each have a quarter or half of their threads busy, if `workers` have a multiprocessor for
  // each.
  std::optional<unsigned> spread_blocks(unsigned workers) const;
  // How many iterations a resident worker runs at once.
  std::size_t side_by_side() const { return grid_.takes_team ? teams_in_block(kind_, device_) : device_.team_size; }
  // Whether a share has been timed, and takes less than starting one does.
  bool is_brief() const;

  const gpu_kind& kind_;
  const grid_kind& grid_;
  const std::optional<std::size_t> length_;
  task_costs* const costs_;
  const unsigned side_;
  const device_description& device_;
};

// For a loop or any other task.
inline kernel_stream::shape launch_shape(task_record& task, const device_description& device) {
  const gpu_kind& kind = *task.kind->gpu;
  if (kind.grid != nullptr) return grid_plan(task, device).in_launch();
  return {.threads = threads_in_launch(kind, device)};
}

}  // namespace tandem::detail
