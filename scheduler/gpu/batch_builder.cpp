#include "scheduler/gpu/batch_builder.hpp"

#include "scheduler/gpu/graph_run.hpp"
#include "scheduler/gpu/grid_plan.hpp"

#include <ranges>

namespace tandem::detail {

bool batch_builder::has_room_for(const task_record& task, const prerequisites& first) const {
  return table_.has_room() && (first.batches.empty() || table_.has_room_to_wait()) &&
         (task.kind->gpu->grid == nullptr || table_.ring.has_room_for_shares(device_.workers));
}

// One, until the task has been timed.
unsigned batch_builder::steps_lasting(float nanoseconds, const task_costs* costs, unsigned most) const {
  const float each = costs != nullptr ? costs->time_on(side_) : 0;
  return each != 0 ? static_cast<unsigned>(std::clamp(nanoseconds / each, 1.F, static_cast<float>(most))) : 1;
}

// A batch's length was chosen for its first team's like. But a short link of a chain loses more by moving to another
// worker than others do by waiting for it.
bool batch_builder::suits_teams_of(const ring_batch& in, task_record& team, bool continues_chain) const {
  if (team.costs() == nullptr || teams_in_block(*team.kind->gpu, device_) != in.teams()) return false;
  const float time = team.costs()->time_on(side_);
  return team.costs() == in.costs || (continues_chain && time != 0 && time < tuning::short_batch_ns);
}

[[gnu::always_inline]] inline ring_batch* batch_builder::join_open(task_record& task, gpu::word code,
                                                                   const prerequisites& first) {
  const bool is_ready = first.batches.empty();
  const bool is_team = task.kind->gpu->is_team();
  const gpu::word newest = first.batches.newest();
  for (ring_batch* const candidate : open_ | std::views::reverse) {
    if (!is_ready && candidate->ticket < newest) break;
    const bool follows_within = !is_ready && candidate->ticket == newest;
    const bool waits_outside = first.batches.has_any_before(candidate->ticket);
    if (waits_outside ? candidate->waits.empty() : is_ready && !candidate->waits.empty()) continue;
    if (waits_outside && candidate->waits.has_any_before(table_.first_awaitable())) continue;
    const bool continues_chain = follows_within && first.first_step == candidate->steps();
    if (is_team != candidate->has_teams || (is_team && !suits_teams_of(*candidate, task, continues_chain))) continue;
    const bool may_extend = follows_within || (is_team && is_ready && candidate->steps() < candidate->rounds);
    if (!candidate->add(task, code, follows_within ? first.first_step : 0, may_extend)) {
      if (is_ready && !is_team && candidate->steps() != 0 && candidate->first_step().entry == code)
        break;  // it was opened because older ones were full
      continue;
    }
    candidate->waits.add_before(first.batches, candidate->ticket);
    return candidate;
  }
  return nullptr;
}

ring_batch& batch_builder::open(task_record& task, gpu::packet_kind kind, const prerequisites& first) {
  // A packet's parity tells only two laps apart, so a batch must be published long before its slot is polled again.
  if (open_.size() == tuning::most_open_batches ||
      (!open_.empty() && table_.ring.age_of(open_.front()->ticket) > gpu::ring_slots / 4))
    flush();
  const gpu_kind& type = *task.kind->gpu;
  ring_batch& fresh = table_.open(kind, first.batches);
  fresh.has_teams = type.is_team();
  fresh.costs = task.costs();
  unsigned steps = tuning::most_steps;
  if (fresh.has_teams) {
    steps = steps_lasting(tuning::chained_batch_ns, fresh.costs, tuning::most_steps);
    fresh.rounds = steps_lasting(tuning::short_batch_ns, fresh.costs, tuning::most_rounds);
    if (kind == gpu::batch_packet) fresh.opened_at = clock::now();
  }
  fresh.reset(fresh.payload + gpu::payload_bytes,
              {gpu::payload_bytes, steps, device_.team_size, teams_in_block(type, device_)});
  if (fresh.costs == nullptr) table_.timing.add_load(fresh, table_.timing.load_of_usual_batch());
  open_.push_back(&fresh);
  return fresh;
}

ring_batch& batch_builder::open_grid(task_record& task, gpu::word code, const prerequisites& first, unsigned shares,
                                     bool folds) {
  ring_batch& own = open(task, gpu::grid_packet, first);
  own.shares = shares;
  own.folds = folds;
  retry_on_oom([&] { own.add(task, code, 0, true); });
  return own;
}

[[gnu::always_inline]] inline ring_batch& batch_builder::find_batch(task_record& task, gpu::word code,
                                                                    const prerequisites& first, unsigned grid_workers) {
  if (task.kind->gpu->grid != nullptr) {
    if (task.kind->gpu->is_graph) {
      const unsigned shares = std::min(resident_graph_run::of(task).useful_workers(), usable_workers(grid_workers));
      return open_grid(task, code, first, shares, false);
    }
    if (const grid_plan plan(task, device_); !plan.takes_one_worker())
      return open_grid(task, code, first, plan.shares(grid_workers), plan.folds());
  }
  if (ring_batch* const joined = task.why != reason::trial ? join_open(task, code, first) : nullptr) return *joined;
  ring_batch& own = open(task, gpu::batch_packet, first);
  own.add(task, code, 0, true);
  return own;
}

void batch_builder::add(task_record& task, gpu::word code, const prerequisites& first, unsigned grid_workers) {
  ring_batch& home = find_batch(task, code, first, grid_workers);
  task.step = static_cast<std::uint8_t>(home.entries().back().step);
  home.recallable = home.recallable || can_be_cancelled(task);
  home.uniform = home.uniform && task.costs() == home.costs;
  if (const task_costs* const costs = task.costs()) {
    const float load = table_.timing.occupancy_of(*costs);
    if (costs == home.costs) home.load_of_each = load;
    table_.timing.add_load(home, load);
  }
  if (task.kind->gpu->takes_pending_results) table_.borrow_results(home, task);
  task.slot.store(table_.slot_for(home), relaxed);
  // A trial goes alone, so that its time is its own. So does a team with no costs, which may run for a whole lease.
  const bool is_alone = home.kind == gpu::grid_packet || task.why == reason::trial;
  const bool is_full = home.has_teams && (home.costs == nullptr ||
                                          home.has_teams_for(first.batches.empty() ? home.rounds : tuning::most_steps));
  if (!is_alone && !is_full) return;
  if (home.waits.empty()) {
    publish(home);
  } else {
    flush();
  }
}

void batch_builder::publish(ring_batch& full) {
  table_.publish(full);
  std::erase(open_, &full);
}

void batch_builder::flush() {
  while (!open_.empty()) publish(*open_.front());
}

// It is asked after every task, and stays true until a batch is retired.
bool batch_builder::is_far_down_a_chain(const ring_batch& last) const {
  const std::pair now{last.ticket, table_.batches_retired.read()};
  if (far_down_ == now) return true;
  const ring_batch* at = &last;
  for (unsigned ahead = 0; ahead < tuning::chain_to_hold && at != nullptr; ++ahead) {
    at = at->waits.empty() ? nullptr : table_.batch_with(at->waits.newest());
  }
  if (at != nullptr) far_down_ = now;
  return at != nullptr;
}

// Only the latest ticket can be held back: a worker that draws it would otherwise keep later ones waiting.
bool batch_builder::may_hold_newest() const {
  return !open_.empty() && table_.ring.age_of(open_.back()->ticket) == 1 &&
         (table_.ring.in_ring() >= 2 * device_.workers || is_far_down_a_chain(*open_.back()));
}

void batch_builder::flush_due(bool may_fill_newest) {
  const bool fills = may_fill_newest && !open_.empty() && table_.ring.in_ring() != 0 &&
                     clock::now() - open_.back()->opened_at < tuning::longest_unpolled;
  while (open_.size() > (fills || may_hold_newest() ? 1 : 0)) publish(*open_.front());
}

}  // namespace tandem::detail
