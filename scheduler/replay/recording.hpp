// What a graph refers to: regions of tasks with the branches between them, and its variables.
//
// If all the tasks are for the GPU, the graph is also stored for one of its executors, and a replay is one GPU task.
// Otherwise a replay is a CPU task that submits each of them as a child.
#pragma once

#include "scheduler/memory/memory_context.hpp"
#include "scheduler/replay/cached_views.hpp"
#include "scheduler/replay/kernel_graph.hpp"
#include "scheduler/replay/stored_graph.hpp"
#include "scheduler/replay/variables.hpp"

#include <deque>
#include <mutex>

namespace tandem::detail {

class scope;

class recording {
 public:
  explicit recording(scheduler_core&);

  // Takes over an unsubmitted task, also when it throws.
  void add(task_record&, placement asked, const modifiers&);
  // Each `begin` returns what its `end` needs.
  std::size_t begin_if(variable_place condition);
  void end_if(std::size_t branch);
  std::size_t begin_loop();
  void end_loop(std::size_t start, variable_place condition);
  // Call once, after the last of those.
  void finish();

  variable_table& variables() { return variables_; }
  const cached_views& cached() const { return cached_; }
  bool belongs_to(scheduler_core&) const;
  // All that the tasks view.
  void declare(task_accesses&) const;
  // The task by which a user would know the graph.
  const task_record& best_known_task() const { return *best_known_; }

  // One replay's right to the graph's device memory. Only replays in one scope are sure to take turns, so one that
  // meets another scope's submits children.
  class turn {
   public:
    turn(std::shared_ptr<recording>, const scope* of_replay);
    turn(turn&&) noexcept = default;
    ~turn();

    recording& graph() const { return *graph_; }
    // Both are null if this replay must submit children.
    stored_graph* stored() const { return is_held_ && graph_->stored_ ? &*graph_->stored_ : nullptr; }
    kernel_graph* kernels() const { return is_held_ && graph_->kernels_ ? &*graph_->kernels_ : nullptr; }
    // For a replay that is about to submit children. Throws if another is using the variables in shared memory.
    void take_shared_variables();
    // Differs from that of every other replay.
    gpu::word number() const { return number_; }

   private:
    std::shared_ptr<recording> graph_;
    gpu::word number_;
    bool is_held_, has_shared_variables_ = false;
  };

  // Call inside a task.
  void submit_children(const gpu::graph_arguments&, cached_views::plan) const;

 private:
  std::size_t start_region(bool closes_loop = false);
  void note_views(std::span<const viewed_range>);
  void submit_region(const region&, cached_views::use&) const;

  scheduler_core& scheduler_;
  std::shared_ptr<memory_context> memory_;
  variable_table variables_;
  std::deque<region> regions_{1};
  unsigned open_branches_ = 0;
  std::vector<byte_range> read_, written_;
  cached_views cached_{scheduler_};
  const task_record* best_known_ = nullptr;
  bool suits_workers_ = true, suits_kernels_ = true;
  std::optional<stored_graph> stored_;
  std::optional<kernel_graph> kernels_;

  std::mutex turns_mutex_;  // guards the rest
  const scope* turns_in_ = nullptr;
  std::size_t turns_held_ = 0;
  gpu::word replays_ = 0;
  bool shared_variables_taken_ = false;
};

}  // namespace tandem::detail
