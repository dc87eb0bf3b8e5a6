#include "scheduler/replay/recording.hpp"

#include "scheduler/core/core.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/gpu/devices.hpp"
#include "scheduler/memory/device_cache.hpp"
#include "scheduler/replay/executor_choice.hpp"

#include <fmt/format.h>
#include <tandem/runtime.hpp>

namespace tandem::detail {
namespace {

void merge_touching(std::vector<byte_range>& ranges) {
  std::ranges::sort(ranges, {}, &byte_range::begin);
  std::vector<byte_range> merged;
  for (const byte_range& next : ranges) {
    if (merged.empty() || merged.back().end < next.begin) merged.push_back(next);
    merged.back().end = std::max(merged.back().end, next.end);
  }
  ranges = std::move(merged);
}

}  // namespace

recording::recording(scheduler_core& scheduler)
    : scheduler_(scheduler), memory_(memory_of(scheduler).shared_from_this()), variables_(memory_->space) {}

void recording::add(task_record& task, placement asked, const modifiers& extra) {
  unsubmitted_task owned(&task);
  give_name(task, extra.name);
  if (extra.group || extra.urgency) {
    throw error(fmt::format(
        "{} is being recorded, so it cannot use .within or .priority; replay the graph inside a task that does",
        task.label()));
  }
  if (!extra.predecessors.empty()) {
    throw error(fmt::format("{} is being recorded, so it cannot use .after; order it with views", task.label()));
  }
  const task_accesses wants(task);
  task.where = asked;
  task.why = reason::asked_for;
  if (asked != placement::cpu) scheduler_.offload->admit_for_later(task, asked, wants.views.all());
  suits_workers_ = suits_workers_ && suits_resident_workers(task);
  suits_kernels_ = suits_kernels_ && suits_kernel_graph(task);
  // A stored task is packed with whatever its replay has. Its instances, as children, have a flag of their own.
  task.uses_device_copies = true;
  note_views(wants.views.all());
  cached_.add(task, wants.views.all());
  regions_.back().add(std::move(owned), wants.views.all());
  if (best_known_ == nullptr || (name_of(*best_known_).empty() && !extra.name.empty())) best_known_ = &task;
}

void recording::note_views(std::span<const viewed_range> views) {
  for (const viewed_range& view : views) {
    if (variables_.is_variable(view)) continue;
    if (view.reads()) read_.push_back(view);
    if (view.writes()) written_.push_back(view);
  }
}

// Returns the index of the region that the tasks from now on belong to.
std::size_t recording::start_region(bool closes_loop) {
  regions_.back().next = regions_.size();
  regions_.back().close(closes_loop);
  regions_.emplace_back();
  return regions_.size() - 1;
}

std::size_t recording::begin_if(variable_place condition) {
  ++open_branches_;
  region& before = regions_.back();
  before.condition = condition;
  before.next_if_true = start_region();
  return before.next_if_true - 1;
}

// An empty region so far can be the target of any branch.
void recording::end_if(std::size_t branch) {
  regions_[branch].next = regions_.back().nodes().empty() ? regions_.size() - 1 : start_region();
  --open_branches_;
}

std::size_t recording::begin_loop() {
  ++open_branches_;
  return regions_.back().nodes().empty() ? regions_.size() - 1 : start_region();
}

void recording::end_loop(std::size_t start, variable_place condition) {
  regions_.back().condition = condition;
  regions_.back().next_if_true = start;
  start_region(start + 1 == regions_.size());
  --open_branches_;
}

void recording::finish() {
  if (open_branches_ != 0)
    throw error("an exception left the description of a recorder::run_if or repeat_while, so the graph is incomplete");
  regions_.back().close(false);
  merge_touching(read_);
  merge_touching(written_);
  cached_.finish();
  if (best_known_ == nullptr || !(suits_workers_ || suits_kernels_)) return;
  gpu_queue& queue = devices_of(scheduler_).first();
  const bool takes_kernels = suits_kernels_ && gains_from_kernels(regions_, suits_workers_, queue.description());
  if (!takes_kernels && !suits_workers_) return;
  std::vector<const void*> cached;
  for (const std::vector<byte_range>* const ranges : {&read_, &written_}) {
    for (const byte_range& each : *ranges) cache_of(scheduler_).find_buffers(each, cached);
  }
  std::ranges::sort(cached);
  cached.erase(std::unique(cached.begin(), cached.end()), cached.end());
  if (takes_kernels) {
    kernels_.emplace(regions_, variables_, cached_places(cached), queue, memory_->space);
  } else {
    stored_.emplace(regions_, variables_.bytes(), cached_places(cached), queue, memory_->space);
  }
}

bool recording::belongs_to(scheduler_core& scheduler) const { return memory_.get() == &memory_of(scheduler); }

void recording::declare(task_accesses& sink) const {
  for (const byte_range& each : read_) sink.views.push_back({each, access::read, 0});
  for (const byte_range& each : written_) sink.views.push_back({each, access::write, 0});
  // Replays share their callables and variables, so they take turns even if they write nothing.
  sink.views.push_back({byte_range::of(this, 1), access::write, 0});
}

recording::turn::turn(std::shared_ptr<recording> of, const scope* of_replay) : graph_(std::move(of)) {
  const std::lock_guard lock(graph_->turns_mutex_);
  number_ = ++graph_->replays_;
  is_held_ = graph_->turns_held_ == 0 || graph_->turns_in_ == of_replay;

  if (!is_held_) return;
  graph_->turns_in_ = of_replay;
  ++graph_->turns_held_;
}

recording::turn::~turn() {
  if (!graph_) return;
  const std::lock_guard lock(graph_->turns_mutex_);
  if (is_held_) --graph_->turns_held_;
  if (has_shared_variables_) graph_->shared_variables_taken_ = false;
}

void recording::turn::take_shared_variables() {
  if (graph_->variables_.empty()) return;
  const std::lock_guard lock(graph_->turns_mutex_);
  if (std::exchange(graph_->shared_variables_taken_, true)) {
    throw error(
        "two tasks are replaying one graph at once, and would share its variables; order them, or record a graph for "
        "each");
  }
  has_shared_variables_ = true;
}

}  // namespace tandem::detail

namespace tandem {

recorder::recorder(detail::scheduler_core& scheduler) : core_(scheduler) {
  scheduler.refuse_if_forked();
  recorded_.recording_ = std::make_shared<detail::recording>(scheduler);
}

void recorder::add(detail::task_record& task, detail::placement asked, const detail::modifiers& extra) {
  recorded_.recording_->add(task, asked, extra);
}

detail::variable_place recorder::add_variable(std::size_t bytes, std::size_t alignment) {
  return recorded_.recording_->variables().add(bytes, alignment);
}

detail::variable_place recorder::add_parameter(detail::replay_argument expected, std::size_t alignment) {
  return recorded_.recording_->variables().add_parameter(expected, alignment);
}

void recorder::check_owner(detail::variable_place place) const {
  if (!recorded_.recording_->variables().has(place))
    throw error("a variable belongs to the graph that made it; pass values between graphs through views");
}

void recorder::check_copy(std::span<const std::byte> from, std::span<const std::byte> to) {
  if (from.size() != to.size()) {
    throw error(fmt::format("recorder::copy was given {} bytes to copy into {}; use slice() to make the sizes equal",
                            from.size(), to.size()));
  }
  const auto source = detail::byte_range::of(from.data(), from.size()),
             target = detail::byte_range::of(to.data(), to.size());
  if (source.overlaps(target)) throw error("the ranges of recorder::copy overlap; copy through a third");
}

std::size_t recorder::begin_if(detail::variable_place condition) { return recorded_.recording_->begin_if(condition); }
void recorder::end_if(std::size_t branch) { recorded_.recording_->end_if(branch); }
std::size_t recorder::begin_loop() { return recorded_.recording_->begin_loop(); }
void recorder::end_loop(std::size_t start, detail::variable_place condition) {
  recorded_.recording_->end_loop(start, condition);
}

graph recorder::finish() {
  recorded_.recording_->finish();
  return std::move(recorded_);
}

}  // namespace tandem
