#include "scheduler/gpu/batch.hpp"

#include <algorithm>
#include <cstring>

namespace tandem::detail {
namespace {

std::size_t step_bytes(const gpu::step& header) {
  return sizeof(gpu::step) + gpu::round_up(std::size_t{header.tasks} * header.stride, gpu::args_alignment);
}

}  // namespace

gpu::word wait_set::newest() const {
  gpu::word found = 0;
  for (const range& each : std::span(ranges_).first(count_)) found = std::max(found, each.last);
  return found;
}

void wait_set::add(range added) {
  const auto gap = [&](const range& each) {
    const gpu::word later_first = std::max(each.first, added.first);
    const gpu::word earlier_last = std::min(each.last, added.last);
    return later_first > earlier_last ? later_first - earlier_last : 0;
  };
  const auto used = std::span(ranges_).first(count_);
  const auto nearest = std::ranges::min_element(used, {}, gap);
  if (count_ < ranges_.size() && (nearest == used.end() || gap(*nearest) > 1)) {
    ranges_[count_++] = added;
  } else {
    *nearest = {std::min(nearest->first, added.first), std::max(nearest->last, added.last)};
  }
}

void wait_set::add_before(const wait_set& others, gpu::word ticket) {
  for (const range& each : std::span(others.ranges_).first(others.count_)) {
    if (each.first < ticket) add({each.first, std::min(each.last, ticket - 1)});
  }
}

bool wait_set::has_any_before(gpu::word ticket) const {
  return std::ranges::any_of(std::span(ranges_).first(count_), [&](const range& each) { return each.first < ticket; });
}

void wait_set::encode(gpu::word own_ticket, gpu::packet& into) const {
  into.wait_count = count_ & 7U;
  for (unsigned i = 0; i < count_; ++i) {
    into.waits[i] = {static_cast<std::uint16_t>(own_ticket - ranges_[i].last),
                     static_cast<std::uint16_t>(own_ticket - ranges_[i].first)};
  }
}

void batch::reset(unsigned char* results_end, limits most) {
  results_ = results_end;
  limits_ = most;
  reserved_ = 0;
  alike_ = {};
  steps_.clear();
  entries_.clear();
}

bool batch::add(task_record& task, gpu::word code, unsigned first_step, bool may_extend) {
  const gpu_kind& kind = *task.kind->gpu;
  const unsigned most_tasks = kind.is_team() ? limits_.teams : limits_.team_size;
  unsigned step = first_step;
  while (step < steps() && (steps_[step].kind != &kind || steps_[step].header.tasks == most_tasks)) ++step;
  const bool extends = step == steps();
  if (extends && (!may_extend || step == limits_.steps)) return false;

  assert(!kind.needs_stream);
  const std::size_t stride = gpu::round_up(kind.args_size, kind.alignment);
  const std::size_t result_bytes = gpu::round_up(kind.result_size, gpu::args_alignment);
  const std::size_t bytes = stride + result_bytes + (extends ? sizeof(gpu::step) + gpu::args_alignment / 2 : 0);
  if (reserved_ + bytes > limits_.bytes) return false;

  // Nothing below may throw once the batch has changed, nor may add_alike().
  if (steps_.size() == steps_.capacity()) steps_.reserve(2 * steps_.size() + 1);
  if (entries_.size() + most_tasks > entries_.capacity()) entries_.reserve(2 * entries_.size() + most_tasks);
  if (results_ != nullptr) results_ -= result_bytes;
  reserved_ += bytes;
  const auto teams = static_cast<std::uint8_t>(kind.is_team() ? limits_.teams : 0);
  if (extends) steps_.push_back({&kind, {code, 0, static_cast<std::uint16_t>(stride), 0, teams}, 0});
  entries_.push_back({&task, results_, static_cast<std::uint16_t>(step), steps_[step].header.tasks++});
  alike_ = {};
  if (step == 0 && !kind.is_team()) {
    const std::size_t each = stride + result_bytes;
    const std::size_t fitting = (limits_.bytes - reserved_) / std::max<std::size_t>(each, 1);
    alike_ = {task.kind, std::min<std::size_t>(most_tasks - steps_[0].header.tasks, fitting), each, result_bytes};
  }
  return true;
}

const task_record& batch::task_at(unsigned step, unsigned thread) const {
  return *std::ranges::find_if(entries_, [&](const entry& each) {
            return each.step == step && (each.task->kind->gpu->is_team() || each.index == thread);
          })->task;
}

std::size_t batch::encoded_bytes() const {
  std::size_t total = 0;
  for (const planned_step& each : steps_) total += step_bytes(each.header);
  return total;
}

void batch::encode(unsigned char* to, const packing& how) {
  std::size_t at = 0;
  for (planned_step& each : steps_) {
    each.header.bytes = static_cast<std::uint16_t>(step_bytes(each.header));
    std::memcpy(to + at, &each.header, sizeof each.header);
    each.offset = at + sizeof each.header;
    at += each.header.bytes;
  }
  for (const entry& each : entries_) {
    const planned_step& step = steps_[each.step];
    void* const args = to + step.offset + std::size_t{each.index} * step.header.stride;
    step.kind->pack(each.task->payload(), args, each.result,
                    {each.task->uses_device_copies ? how.cache : nullptr, how.results, how.variables});
  }
}

}  // namespace tandem::detail
