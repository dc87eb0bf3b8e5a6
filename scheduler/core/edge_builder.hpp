// Gives a new task its edges, and then lets it go. Its `pending` holds a large bias meanwhile, so it cannot become
// ready too soon.
#pragma once

#include "scheduler/core/core.hpp"
#include "scheduler/core/finisher.hpp"

namespace tandem::detail {

class edge_builder {
 public:
  edge_builder(scheduler_core& scheduler, task_record& task)
      : scheduler_(scheduler), task_(task), may_go_early_(task.where != placement::cpu && !task.kind->starts_on_core) {}

  // Returns false if `earlier` has finished. If it throws, there is no edge.
  bool follow(weak_task earlier, edge_kind kind) {
    task_record& from = earlier.record();
    if (!from.lock(earlier)) return false;
    if (const edge link(task_, kind); !from.successors.ends_with(link)) {
      try {
        if (may_go_early_) note_predecessor(from, earlier, kind);
        from.successors.add(link);
      } catch (...) {
        from.unlock();
        throw;
      }
      ++edges_;
    }
    from.unlock(task_record::has_successors | task_record::listed);
    return true;
  }

  void follow_handle(task_record& earlier, edge_kind kind) {
    if (!follow(earlier.weak(), kind) && earlier.has_failed()) inherit_failure(task_, earlier, kind);
  }

  template <class Tracker>
  void follow_views(Tracker& users, std::span<const viewed_range> views) {
    const weak_task self = task_.weak();
    for (const viewed_range& view : views) {
      users.add(self, view, [&](weak_task earlier) { follow(earlier, edge_kind::data); });
    }
  }

  // The caller holds a handle.
  void start() noexcept {
    if (edges_ == 0) return start_ready(scheduler_, task_);
    if (may_go_early_) go_early();
    const std::uint32_t bias = task_record::linking - edges_;

    if (task_.pending.fetch_sub(bias, acq_rel) == bias) make_ready(scheduler_, task_);
    if (task_.is_bound_for_device()) scheduler_.offload->note_submission(task_);
  }

 private:
  void note_predecessor(task_record& from, weak_task earlier, edge_kind kind) {
    // Another scope's failures are not all in sight.
    const bool is_passable = kind != edge_kind::value || task_.kind->gpu->takes_pending_results;
    may_go_early_ = kind == edge_kind::data || (is_passable && &scope_of(from) == &scope_of(task_));
    predecessors_.push_back(earlier);
    if (from.takes_stream && from.successors.empty() && !from.kind->is_native()) around_.is_first_after_kernel = true;
    if (task_.where != placement::anywhere) return;
    const std::optional<unsigned> device =
        from.is_bound_for_device() ? std::optional<unsigned>(from.device) : std::nullopt;
    around_.device = edges_ == 0 || around_.device == device ? device : std::nullopt;
    around_.can_move = around_.can_move || from.is_placed_by_cost();
    around_.has_other_types = around_.has_other_types || from.kind != task_.kind;
    const bool is_sibling = &scope_of(from) == &scope_of(task_);
    around_.distance = std::min(around_.distance, is_sibling ? order_of(task_) - order_of(from) : 1);
  }

  [[gnu::noinline]] void go_early() noexcept {
    around_.tasks = predecessors_.all();
    scheduler_.offload->send_early(task_, around_);
  }

  scheduler_core& scheduler_;
  task_record& task_;
  std::uint32_t edges_ = 0;
  bool may_go_early_;
  predecessor_summary around_;
  short_list<weak_task, 8> predecessors_;
};

}  // namespace tandem::detail
