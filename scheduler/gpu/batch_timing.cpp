#include "scheduler/gpu/batch_timing.hpp"

#include "scheduler/gpu/grid_plan.hpp"
#include "scheduler/gpu/tuning.hpp"
#include "scheduler/trace/trace.hpp"

namespace tandem::detail {

batch_timing::batch_timing(const device_description& description, unsigned device, const channel& ring, tracer* trace)
    : description_(description), device_(device), channel_(ring), trace_(trace) {
  round_trip_.guess(tuning::round_trip_ns);
}

float batch_timing::occupancy_of(const task_costs& costs) const {
  const unsigned side = task_costs::side_of(device_);
  const gpu_kind& kind = *costs.kind.gpu;
  const float alone = costs.presumed_time_on(side);
  if (kind.grid != nullptr) return alone;
  const unsigned on_worker = kind.is_team() ? teams_in_block(kind, description_) : description_.team_size;
  const float in_crowd = std::max<float>(alone, costs.times_on(side)[task_costs::crowded]);
  // A task need not touch all that it views, but cannot have used the bus for longer than it ran.
  const float on_bus = costs.crosses_bus ? std::min(alone, costs.viewed_bytes / tuning::bus_bytes_per_ns) : 0;
  return std::max(in_crowd / static_cast<float>(on_worker * description_.workers), on_bus);
}

void batch_timing::note_sending(ring_batch& full) {
  full.crowded = is_crowded() && full.waits.empty();
  full.timed = trace_ != nullptr && full.kind <= gpu::grid_packet;
  full.shows_round_trip = full.costs != nullptr && full.kind == gpu::batch_packet && channel_.in_flight() == 0 &&
                          !channel_.leases().has_ended();
  if (full.timed || full.shows_round_trip) full.sent_at = clock::now();
}

void batch_timing::add_sample(const ring_batch& over, float step, clock::time_point now) const {
  const std::size_t tasks = over.entries().size();
  const bool is_grid = over.costs->kind.gpu->grid != nullptr;
  if (is_grid && channel_.leases().is_short_of_workers()) return;
  const bool crowded =
      over.has_teams ? !is_grid && over.crowded && is_crowded() : tasks / over.steps() >= tuning::crowded_batch;
  over.costs->add_sample(task_costs::side_of(device_), crowded ? task_costs::crowded : task_costs::alone, step,
                         step * static_cast<float>(tasks), now);
}

void batch_timing::note_completion(const ring_batch& over, gpu::completion news, bool is_last) {
  load_ = is_last ? 0 : std::max(0.F, load_ - over.load);
  if (news.steps_done == 0 || news.failed) return;
  const auto ran = static_cast<float>(gpu::expanded(news.ticks) * 1000 / description_.ticks_per_microsecond);
  usual_batch_ += (ran - usual_batch_) / 8;
  const bool is_routine = over.has_teams && channel_.in_flight() >= tuning::established_stream &&
                          over.ticket % tuning::batches_per_look != 0;
  if ((over.costs == nullptr || is_routine) && !over.timed && !over.shows_round_trip) return;
  const clock::time_point now = clock::now();
  if (over.shows_round_trip) round_trip_.add(nanoseconds_in(now - over.sent_at) - ran);
  if (over.costs != nullptr && over.uniform) add_sample(over, ran / static_cast<float>(news.steps_done), now);
  if (const gpu::word* const clocks = channel_.clocks_of(over.buffer); over.timed)
    trace_->clock_of(device_).align({clocks[0], clocks[news.steps_done], description_.wall_ticks_per_microsecond},
                                    over.sent_at, now);
}

void batch_timing::trace_run(const batch::entry& ran, const ring_batch& in, gpu::completion news) const {
  if (!ran.task->kind->counted) return;
  execution& traced = ran.task->extras->traced;
  const gpu::word* const clocks = channel_.clocks_of(in.buffer) + ran.step;
  const bool has_clocks = !news.failed;
  traced.begun = has_clocks ? trace_->clock_of(device_).on_host(clocks[0]) : in.sent_at;
  traced.ended = has_clocks ? trace_->clock_of(device_).on_host(clocks[1]) : clock::now();
  traced.device = static_cast<std::int16_t>(device_);
  traced.lane = in.kind == gpu::grid_packet ? execution::all_workers : news.worker;
  traced.place = ran.index;
}

}  // namespace tandem::detail
