#pragma once

#include "scheduler/placement/tuning.hpp"
#include "scheduler/task/accesses.hpp"

#include <algorithm>
#include <utility>

namespace tandem::detail {

// In how many independent chains a thread submits the tasks of one type. If a task writes the same place as the one
// submitted n before it, there are taken to be n.
class chain_count {
 public:
  void add_task(std::span<const viewed_range> views) {
    const auto written = std::ranges::find_if(views, &viewed_range::writes);
    const std::uintptr_t place = written != views.end() ? written->begin : 0;
    if (++since_ < tuning::most_chains && (place != watched_ || place == 0)) return;
    chains_ = std::exchange(since_, 0);
    watched_ = place;
  }

  float chains() const { return static_cast<float>(chains_); }

 private:
  std::uintptr_t watched_ = 0;
  unsigned since_ = tuning::most_chains, chains_ = tuning::most_chains;
};

}  // namespace tandem::detail
