// The tasks that one worker of the device will run, arranged in steps, and their encoding.
#pragma once

#include "scheduler/task/record.hpp"

#include <tandem/gpu/ring.hpp>

#include <span>
#include <vector>

namespace tandem::detail {

// Tickets of earlier batches, as a few ranges. When the ranges run out it covers more than it was given.
class wait_set {
 public:
  bool empty() const { return count_ == 0; }
  gpu::word newest() const;
  void add(gpu::word ticket) { add({ticket, ticket}); }
  // Adds those of `others` that are before `ticket`.
  void add_before(const wait_set& others, gpu::word ticket);
  bool has_any_before(gpu::word ticket) const;
  void encode(gpu::word own_ticket, gpu::packet&) const;

 private:
  struct range {
    gpu::word first, last;
  };
  void add(range);

  std::array<range, gpu::packet::max_waits> ranges_;
  unsigned count_ = 0;
};

// The tasks that one worker will run, in steps with a barrier after each.
class batch {
 public:
  struct entry {
    task_record* task;
    void* result;  // where the device writes it
    std::uint16_t step, index;
  };

  // What a batch may grow to.
  struct limits {
    std::size_t bytes;
    unsigned steps, team_size;
    unsigned teams = 1;  // side by side in a step
  };

  // Results are placed from `results_end` down. It is null if the tasks have places of their own for them.
  void reset(unsigned char* results_end, limits);

  // Puts the task in the first step from `first_step` on that has its type and room, or with `may_extend` in a new
  // one. Returns false if it does not fit.
  bool add(task_record&, gpu::word code, unsigned first_step, bool may_extend);

  // The common case of add(): one more ready task like the one before.
  bool add_alike(task_record& task) {
    if (task.kind != alike_.kind || alike_.room == 0) return false;
    --alike_.room;
    reserved_ += alike_.bytes;
    entries_.push_back({&task, results_ -= alike_.result_bytes, 0, steps_.front().header.tasks++});
    return true;
  }

  std::size_t encoded_bytes() const;
  void encode(unsigned char* to, const packing&);

  std::span<const entry> entries() const { return entries_; }
  // The task that a thread runs in a step. For teams it is the step's first.
  const task_record& task_at(unsigned step, unsigned thread) const;
  unsigned steps() const { return static_cast<unsigned>(steps_.size()); }
  unsigned teams() const { return limits_.teams; }
  bool has_teams_for(unsigned rounds) const {
    return entries_.size() >= std::size_t{std::min(rounds, limits_.steps)} * limits_.teams;
  }
  const gpu::step& first_step() const { return steps_.front().header; }
  // The header for a batch that holds one loop.
  gpu::grid_step as_grid(bool folds) const {
    return {first_step().entry, 0, first_step().teams, folds, entries().front().task->kind->gpu->grid->has_gate};
  }

 private:
  struct planned_step {
    const gpu_kind* kind;
    gpu::step header;
    std::size_t offset;
  };

  unsigned char* results_ = nullptr;
  limits limits_{};
  struct {
    const task_kind* kind;
    std::size_t room, bytes, result_bytes;
  } alike_{};
  std::size_t reserved_ = 0;
  std::vector<planned_step> steps_;
  std::vector<entry> entries_;
};

}  // namespace tandem::detail
