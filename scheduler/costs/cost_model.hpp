// The costs of every task type and size that a runtime has seen.
#pragma once

#include "runtime/fork_generation.hpp"
#include "scheduler/costs/task_costs.hpp"

#include <functional>
#include <map>
#include <mutex>

namespace tandem::detail {

// A map from task type and size to task_costs. Any thread may call any member. Entries last as long as the model.
class cost_model {
 public:
  // `recall` is offered each new entry, and returns whether it had figures for it.
  cost_model(unsigned devices, std::function<bool(task_costs&)> recall);

  task_costs& costs_of(task_record& task, std::span<const viewed_range> views) {
    const size_class size = size_class::of(task, views);
    // Programs mostly submit the few types that they just have.
    recent& slot = recents_[(reinterpret_cast<std::uintptr_t>(task.kind) / std::bit_floor(sizeof(task_kind)) +
                             size.view_bits + size.argument_bits) %
                            recents_.size()];
    if (slot.model != serial_ || &slot.costs->kind != task.kind || slot.costs->size != size) [[unlikely]] {
      slot = {serial_, &look_up(*task.kind, size, views)};
    }
    return *slot.costs;
  }

  // Unlike its address, this is never reused.
  std::uint64_t serial() const { return serial_; }

  template <class Visit>
  void for_each(Visit visit) {
    const std::lock_guard lock(mutex_);
    for (auto& [kind, sizes] : types_) {
      for (auto& [size, costs] : sizes) visit(costs);
    }
  }

 private:
  struct recent {
    std::uint64_t model;
    task_costs* costs;
  };

  task_costs& look_up(const task_kind&, size_class, std::span<const viewed_range>);

  static inline thread_local constinit std::array<recent, 32> recents_{};

  const std::uint64_t serial_;
  const unsigned devices_;
  const fork_generation origin_;
  const std::function<bool(task_costs&)> recall_;
  std::mutex mutex_;
  unsigned entries_ = 0;
  std::map<const task_kind*, std::map<size_class, task_costs>> types_;
};

cost_model& costs_of(scheduler_core&);

}  // namespace tandem::detail
