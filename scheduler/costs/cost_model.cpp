#include "scheduler/costs/cost_model.hpp"

namespace tandem::detail {
namespace {

std::atomic<std::uint64_t> models_made{0};

unsigned distance(size_class one, size_class other) {
  const auto gap = [](unsigned a, unsigned b) { return a > b ? a - b : b - a; };
  return gap(one.view_bits, other.view_bits) + gap(one.argument_bits, other.argument_bits);
}

}  // namespace

cost_model::cost_model(unsigned devices, std::function<bool(task_costs&)> recall)
    : serial_(models_made.fetch_add(1, relaxed) + 1), devices_(devices), recall_(std::move(recall)) {}

[[gnu::noinline]] task_costs& cost_model::look_up(const task_kind& kind, size_class size,
                                                  std::span<const viewed_range> views) {
  origin_.refuse_if_inherited();
  const std::lock_guard lock(mutex_);
  auto& sizes = types_[&kind];
  const auto [found, is_new] = sizes.try_emplace(size, kind, size, bytes_in(views), devices_, entries_);
  entries_ += is_new ? 1 : 0;
  task_costs& costs = found->second;
  if (!is_new || recall_(costs) || kind.loop) return costs;

  // An index among the arguments makes a new size each time it doubles, and that should not mean new trials. A
  // loop takes no guess, because its length decides which side wins.
  for (const auto& [other_size, other] : sizes) {
    if (distance(size, other_size) == 1) costs.guess_from(other);
  }
  return costs;
}

}  // namespace tandem::detail
