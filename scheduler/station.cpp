#include "scheduler/station.hpp"

#include "scheduler/execute.hpp"
#include "scheduler/group_state.hpp"
#include "scheduler/linker.hpp"
#include "scheduler/placement.hpp"
#include "scheduler/submit.hpp"

#include <fmt/format.h>
#include <tandem/group.hpp>

namespace tandem::detail {
namespace {

handle never_submitted(task_record& task) {
  task.drop(task_record::one_hold);
  return handle(&task);
}

bool conflict(const viewed_range& a, const viewed_range& b) {
  return a.begin < b.end && b.begin < a.end && (a.writes() || b.writes());
}

// Odd, unlike every task's.
std::uint64_t new_run_id() {
  static std::atomic<std::uint64_t> runs{0};
  return 2 * runs.fetch_add(1, relaxed) + 1;
}

void note_wait(execution& run, const earlier_run& earlier) {
  if (earlier.id == 0 || (run.waited_for != 0 && earlier.ended < run.ready)) return;
  run.waited_for = earlier.id;
  run.ready = earlier.ended;
}

}  // namespace

station_line::station_line(engine& scheduler, stage_list given, std::size_t in_flight, std::string_view name)
    : scheduler_(scheduler) {
  stages_.reserve(given.size());
  for (std::unique_ptr<stage>& each : given) install(std::move(each), name, in_flight);
  // Somebody must see the last tasks finish before their slots are used again.
  if (stations.back().makes_tasks) add_station({}, false, true);
  refuse_shared_state();
}

void station_line::install(std::unique_ptr<stage> code, std::string_view pipeline, std::size_t in_flight) {
  if (code->name.empty()) code->name = fmt::format("{} stage {}", pipeline, stages_.size());
  const bool makes_tasks = code->where != placement::cpu;
  installed_stage& added = stages_.emplace_back();
  added.label = never_submitted(makes_tasks ? *code->make_task(scheduler_, 0) : *new_task(*code->kind).record);
  task_record& label = *added.label.record();
  give_name(label, code->name);
  try {
    choose_place(scheduler_, label, code->where, needs(label).views.all());
  } catch (...) {
    label.destroy_call();
    throw;
  }
  label.destroy_call();
  if (scheduler_.trace) {
    const std::size_t side_by_side =
        makes_tasks ? in_flight : std::min<std::size_t>(in_flight, scheduler_.threads.places());
    scheduler_.trace->note_stage({std::string(pipeline), code->name, code->serial ? 1 : side_by_side});
  }

  const bool one_at_a_time = makes_tasks || code->serial;
  added.code = std::move(code);
  station* const last = stations.empty() ? nullptr : &stations.back();
  if (last != nullptr && (makes_tasks ? last->makes_tasks : !one_at_a_time && !last->one_at_a_time)) {
    last->stages = {last->stages.data(), last->stages.size() + 1};
  } else {
    add_station({&added, 1}, makes_tasks, one_at_a_time);
  }
}

void station_line::add_station(std::span<installed_stage> stages, bool makes_tasks, bool one_at_a_time) {
  const bool follows_tasks = !stations.empty() && stations.back().makes_tasks;
  stations.push_back({static_cast<unsigned>(stations.size()), stages, makes_tasks, one_at_a_time, follows_tasks});
}

void station_line::refuse_shared_state() const {
  std::vector<std::pair<viewed_range, const stage*>> earlier;
  for (const installed_stage& each : stages_) {
    needs own;
    each.code->declare(own);
    for (const viewed_range& view : own.views.all()) {
      const auto rival = std::ranges::find_if(earlier, [&](const auto& other) { return conflict(view, other.first); });
      if (rival == earlier.end()) continue;
      throw error(
          fmt::format("stages \"{}\" and \"{}\" run at the same time, but one writes memory that the other views; pass "
                      "it in the item",
                      rival->second->name, each.code->name));
    }
    for (const viewed_range& view : own.views.all()) earlier.emplace_back(view, each.code.get());
  }
}

void station_line::declare(needs& sink) const {
  for (const installed_stage& each : stages_) each.code->declare(sink);
}

void station_line::belong_to(const task_record& pipeline) {
  for (const installed_stage& each : stages_) annotate(*each.label.record(), {}, &pipeline, false);
}

bool station_line::pass(std::span<const station> route, slot& item, std::size_t slot_number, child_scope& children) {
  for (const station& at : route) {
    if (at.follows_tasks && scheduler_.trace) {
      const execution& ran = item.sent.record()->notes->traced;
      item.latest = {ran.id, ran.ended};
    }
    if (is_cancelled(*children.enclosing)) throw cancelled();
    for (installed_stage& each : at.stages) {
      if (at.makes_tasks) {
        send(each, item, slot_number, children, &each != at.stages.data());
      } else if (!call(each, item, slot_number, *children.enclosing)) {
        return false;
      }
    }
  }
  return true;
}

bool station_line::call(installed_stage& next, slot& item, std::size_t slot_number, const task_record& pipeline) {
  bool goes_on = true;
  const auto body = [&] { goes_on = next.code->run(slot_number); };
  const speaking_for stage_itself(*next.label.record());
  const clock::time_point begun = scheduler_.trace ? clock::now() : clock::time_point{};
  run_in_own_scope(*this_worker, callback(body));
  if (!goes_on) return false;
  if (&next == &stages_.back()) next.code->drop_item(slot_number);
  this_worker->tasks_run.add();
  this_worker->tasks_finished.add();
  if (scheduler_.trace) trace_call(next, item, pipeline, begun);
  return true;
}

[[gnu::noinline]] void station_line::trace_call(installed_stage& next, slot& item, const task_record& pipeline,
                                                clock::time_point begun) {
  execution run{.id = new_run_id(),
                .parent = pipeline.weak().identity,
                .ready = begun,
                .begun = begun,
                .ended = clock::now(),
                .lane = this_lane()};
  note_wait(run, item.latest);
  item.latest = {run.id, run.ended};
  if (next.code->serial) note_wait(run, std::exchange(next.latest, item.latest));
  scheduler_.trace->add(*next.label.record(), run);
}

[[gnu::noinline]] void station_line::send(installed_stage& next, slot& item, std::size_t slot_number,
                                          child_scope& children, bool follows_own_task) {
  task_record& task = *next.code->make_task(scheduler_, slot_number);
  try {
    if (scheduler_.trace || scheduler_.profiler != nullptr) {
      give_name(task, next.code->name);
      annotate(task, {}, children.enclosing, scheduler_.trace != nullptr);
    } else {
      task.notes = next.label.record()->notes;
      task.borrows_notes = true;
    }
    choose_place(scheduler_, task, next.code->where, needs(task).views.all());
  } catch (...) {
    task.destroy_call();
    discard(task);
    throw;
  }
  if (scheduler_.trace && !follows_own_task) note_wait(task.notes->traced, item.latest);
  children.admit_from_child(task);
  linker edges(scheduler_, task);
  for (task_record* const earlier : {follows_own_task ? item.sent.record() : nullptr, next.previous.record()}) {
    if (earlier != nullptr) insist([&] { edges.follow_handle(*earlier, edge_kind::after); });
  }
  item.sent = handle(&task);
  if (next.code->serial) next.previous = item.sent;
  edges.start();
}

}  // namespace tandem::detail
