#include "soak/lane.hpp"

#include <algorithm>
#include <chrono>

namespace soak {

struct single_task {
  cell salt;

  TANDEM_FN void operator()(tandem::in<cell> from, tandem::inout<cell> to) const {
    to[0] = stir(to[0], salt + from[0]);
  }
};

struct team_task {
  cell salt;

  TANDEM_FN void operator()(tandem::team& team, tandem::in<cell> from, tandem::inout<cell> to) const {
    const cell sum = team.reduce(from.size(), cell{0}, std::plus<>{}, [&](std::size_t i) { return from[i]; });
    team.for_each(to.size(), [&](std::size_t i) { to[i] = stir(to[i], salt + sum + i); });
  }
};

struct loop_body {
  cell salt;

  TANDEM_FN void operator()(std::size_t i, tandem::inout<cell> to) const { to[i] = stir(to[i], salt + i); }
};

struct count_run {
  cell* runs;

  TANDEM_FN void operator()() const { ++*runs; }
};

namespace {

// Sleeping would overshoot the shortest pauses by as much again.
void spin_for(std::chrono::microseconds pause) {
  const auto end = std::chrono::steady_clock::now() + pause;
  while (std::chrono::steady_clock::now() < end) {}
}

template <class Fn>
void with_policy(place where, Fn fn) {
  switch (where) {
    case place::cpu: return fn(tandem::on_cpu);
    case place::gpu: return fn(tandem::on_gpu);
    case place::anywhere: return fn(tandem::anywhere);
  }
}

template <class Wait>
bool is_cancelled(Wait wait) {
  try {
    wait();
    return false;
  } catch (const tandem::cancelled&) {
    return true;
  }
}

}  // namespace

lane::lane(tandem::runtime& rt, profile style, std::uint64_t seed, std::uint64_t number)
    : rt_(&rt),
      style_(std::move(style)),
      random_(stir(stir(seed, 1), number)),
      memory_{rt.alloc<cell>(region_cells), rt.alloc<cell>(region_cells, tandem::memory::device),
              rt.alloc<cell>(region_cells, tandem::memory::cached)},
      readable_(rt.alloc<cell>(region_cells)) {
  expected_.fill(std::vector<cell>(region_cells));
}

std::size_t lane::run_script() {
  const script program = write_script(style_, random_);
  const tandem::group together;
  ++scripts_;
  if (style_.nested) {
    rt_->submit([&](tandem::inout<cell>) { submit(program, together); }, memory_[shared]).get();
  } else {
    submit(program, together);
  }
  run_serially(program, expected_);

  if (program.grouped) {
    together.wait();
  } else if (!style_.nested) {
    rt_->wait(memory_[shared]);
  }
  for (const region each : std::span(style_.memory).first(style_.regions_used)) check(each, program.cells);
  return program.steps.size();
}

void lane::submit(const script& program, const tandem::group& together) {
  for (const step& each : program.steps) {
    const tandem::slice<cell> from = memory_[each.from.in].slice(each.from.first, each.from.count);
    const tandem::slice<cell> to = memory_[each.to.in].slice(each.to.first, each.to.count);
    const auto submit_as = [&](const auto& policy) {
      if (each.kind == form::single) rt_->submit(policy, single_task{each.salt}, from, to);
      if (each.kind == form::team) rt_->submit(policy, team_task{each.salt}, from, to);
      if (each.kind == form::loop) rt_->for_each(policy, to.size(), loop_body{each.salt}, to);
    };
    if (each.pause_us != 0) spin_for(std::chrono::microseconds(each.pause_us));
    with_policy(each.where,
                [&](const auto& policy) { program.grouped ? submit_as(policy.within(together)) : submit_as(policy); });
  }
}

void lane::check(region which, std::size_t cells) {
  if (which == device) rt_->copy(memory_[device].slice(0, cells), readable_.slice(0, cells)).get();
  if (which == cached) rt_->wait(memory_[cached]);
  const cell* const found = which == device ? readable_.data() : memory_[which].data();
  const cell* const wrong = std::mismatch(found, found + cells, expected_[which].data()).first;
  if (wrong == found + cells) return;
  constexpr std::array names{"shared", "device", "cached"};
  throw std::runtime_error("after script " + std::to_string(scripts_) + ", cell " + std::to_string(wrong - found) +
                           " of " + names[which] + " memory is wrong: a task was lost, repeated or out of order");
}

void lane::cancel_group() {
  tandem::buffer<cell> runs = rt_->alloc<cell>(128);
  const std::size_t last_wanted = random_() % runs.size();
  const tandem::group doomed;
  std::vector<tandem::task<void>> tasks;
  for (cell& count : runs) {
    with_policy(style_.places[random_() % style_.places.size()],
                [&](const auto& policy) { tasks.push_back(rt_->submit(policy.within(doomed), count_run{&count})); });
    if (&count == &runs[last_wanted]) doomed.cancel();
  }
  is_cancelled([&] { doomed.wait(); });
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const bool skipped = is_cancelled([&] { tasks[i].get(); });
    if (runs[i] == (skipped ? 0 : 1) && (skipped || i <= last_wanted)) continue;
    throw std::runtime_error("task " + std::to_string(i) + " of a group cancelled after task " +
                             std::to_string(last_wanted) + " ran " + std::to_string(runs[i]) +
                             " times, and was reported as " + (skipped ? "cancelled" : "done"));
  }
}

}  // namespace soak
