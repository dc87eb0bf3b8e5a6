#include "scheduler/gpu/grid_plan.hpp"

#include "runtime/lease_keeper.hpp"
#include "scheduler/gpu/tuning.hpp"

#include <tandem/gpu/order.hpp>

#include <algorithm>
#include <cmath>

namespace tandem::detail {

namespace {

std::size_t divided_up(std::size_t n, std::size_t by) { return n / by + (n % by != 0 ? 1 : 0); }

}  // namespace

grid_plan::grid_plan(const gpu_kind& kind, std::optional<std::size_t> length, task_costs* costs, unsigned side,
                     const device_description& device)
    : kind_(kind), grid_(*kind.grid), length_(length), costs_(costs), side_(side), device_(device) {}

std::optional<gpu::chunking> grid_plan::chunking() const {
  if (!length_ || !reduces()) return std::nullopt;
  return gpu::chunking::of(*length_, grid_.takes_team ? 1 : device_.team_size, grid_.most_chunks, grid_.writes);
}

std::size_t grid_plan::chunks() const {
  const std::optional<gpu::chunking> known = chunking();
  return known ? known->count : grid_.most_chunks;
}

std::size_t grid_plan::busy_blocks(unsigned teams) const {
  if (reduces()) return divided_up(chunks(), teams);
  if (!length_) return device_.blocks_at_once;
  return std::max<std::size_t>(1, divided_up(*length_, grid_.takes_team ? teams : device_.team_size));
}

// The warps of a block take turns at one cache, so a short loop that loads much ends sooner on more multiprocessors.
std::optional<unsigned> grid_plan::spread_blocks(unsigned workers) const {
  if (!takes_tiles() || length_.value_or(0) <= device_.team_size) return std::nullopt;
  for (const unsigned busy_threads : {device_.team_size / 4, device_.team_size / 2}) {
    const std::size_t blocks = divided_up(length_.value_or(0), busy_threads);
    if (blocks <= workers / 2) return static_cast<unsigned>(blocks);
  }
  return std::nullopt;
}

float grid_plan::rounds_on(unsigned workers) const {
  return static_cast<float>(length_.value_or(2 * side_by_side() * device_.workers)) /
         static_cast<float>(workers * side_by_side());
}

bool grid_plan::choose_stream(bool workers_leave_room) const {
  if (kind_.result_size > gpu::line_bytes || (reduces() && chunks() * kind_.result_size > gpu::resident_partial_bytes))
    return true;

  const float usual_rounds = std::max(std::ceil(rounds_on(device_.workers)), 1.F);
  const float rounds = workers_leave_room ? std::ceil(rounds_on(fewer_workers(device_))) : usual_rounds;
  if (rounds > (reduces() ? tuning::most_resident_reduction_rounds : tuning::most_resident_rounds)) return true;
  if (costs_ == nullptr) return false;
  if (rounds <= 1 && grid_.takes_team) return costs_->time_on(side_) > tuning::longest_resident_teams_ns;

  const estimate& resident = costs_->times_on(side_)[task_costs::alone];
  const float expected = resident * rounds / usual_rounds;
  const float limit = rounds <= 1             ? tuning::longest_resident_round_ns
                      : reduces() || !length_ ? tuning::longest_resident_reduction_ns
                                              : tuning::longest_resident_ns;
  if (expected <= limit) return false;
  if (costs_->time_on(side_) > tuning::close_to_limit * limit) return true;
  // First runs are cold, and later ones may have shared the device.
  if (resident.samples() < tuning::samples_to_trust) return false;
  const unsigned streamed = costs_->grids_streamed = costs_->grids_streamed + 1;
  const bool is_early_trial = streamed >= tuning::grids_before_trial && std::has_single_bit(streamed);
  return !is_early_trial && streamed % tuning::grids_between_trials != 0;
}

bool grid_plan::is_brief() const {
  const float time = costs_ != nullptr ? costs_->times_on(side_)[task_costs::alone] : 0.F;
  return time != 0 && time < tuning::brief_share_ns;
}

bool grid_plan::takes_one_worker() const {
  if (!length_ || grid_.is_ordered || teams_in_block(kind_, device_) != 1) return false;
  const std::size_t blocks = busy_blocks(1);
  return blocks == 1 || (takes_tiles() && blocks <= gpu::iterations_per_thread && is_brief());
}

// The fewest that take no more rounds than all would.
unsigned grid_plan::shares(unsigned workers) const {
  const std::size_t blocks = busy_blocks(teams_in_block(kind_, device_));
  workers = usable_workers(workers);
  const bool is_long = costs_ != nullptr && costs_->times_on(side_)[task_costs::alone] > tuning::longest_resident_ns;
  if (const std::optional<unsigned> spread = spread_blocks(workers); spread && is_long) return *spread;
  // With half of them, the other half can be waiting for the next grid already.
  if (takes_tiles() && workers > 1 && is_brief()) workers /= 2;

  // Teams that share a worker share its arithmetic units too.
  if (const std::size_t teams = busy_blocks(1); grid_.takes_team && blocks < workers / 2) {
    return static_cast<unsigned>(divided_up(teams, divided_up(teams, workers / 2)));
  }
  const std::size_t rounds = divided_up(blocks, workers);
  if (takes_tiles() && rounds > gpu::iterations_per_thread) return workers;
  return static_cast<unsigned>(divided_up(blocks, takes_tiles() ? std::bit_ceil(rounds) : rounds));
}

// Its levels follow each other sooner on few multiprocessors, and a long loop probably has wide ones.
std::size_t grid_plan::recurrence_blocks() const {
  return std::max(tuning::least_recurrence_blocks, length_.value_or(0) / tuning::iterations_for_recurrence_block);
}

std::size_t grid_plan::partial_bytes() const {
  static_assert(gpu::resident_order_bytes <= gpu::resident_partial_bytes &&
                (gpu::order_counter_words + gpu::launch_order_window) * sizeof(gpu::word) <= gpu::launch_partial_bytes);
  if (grid_.is_ordered) return gpu::resident_order_bytes;
  return reduces() ? chunks() * kind_.result_size : 0;
}

kernel_stream::shape grid_plan::in_launch() const {
  std::size_t blocks = busy_blocks(1);
  // Its blocks draw iterations until none is left, so one that started later would find nothing.
  if (grid_.is_ordered)
    blocks = std::min<std::size_t>(blocks, std::size_t{device_.blocks_at_once} * teams_in_block(kind_, device_));
  if (grid_.is_recurrence) blocks = std::min<std::size_t>(blocks, recurrence_blocks());
  if (const std::optional<unsigned> spread = spread_blocks(device_.workers)) {
    blocks = *spread;
  } else if (takes_tiles()) {
    const float time = costs_ != nullptr ? costs_->time_on(side_) : 0;
    const bool is_cheap = length_ && time != 0 &&
                          time < tuning::native_call_ns + tuning::cheap_iteration_ns * static_cast<float>(*length_);
    const std::size_t fewer = divided_up(blocks, gpu::iterations_per_thread);
    if (is_cheap) blocks = fewer;
    if (time == 0) blocks = std::max(fewer, std::min<std::size_t>(blocks, device_.blocks_at_once));
    blocks = std::min<std::size_t>(blocks, tuning::waves_in_launch * device_.blocks_at_once);
  }
  const std::optional<gpu::chunking> known = chunking();
  return {.blocks = static_cast<unsigned>(std::min<std::size_t>(blocks, device_.most_blocks)),
          .threads = threads_in_launch(kind_, device_),
          .pieces = known && !known->is_in_pieces() ? known->count : 0,
          .folds = folds()};
}

}  // namespace tandem::detail
