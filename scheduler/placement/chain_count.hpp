#pragma once

#include "scheduler/placement/tuning.hpp"
#include "scheduler/task/accesses.hpp"

#include <algorithm>

namespace tandem::detail {

// In how many independent chains a thread submits the tasks of one type. If a task writes the same place as the one
// submitted n before it, there are taken to be n.
class chain_count {
 public:
  void add_task(std::span<const viewed_range> views) {
    const auto written = std::ranges::find_if(views, &viewed_range::writes);
    const std::uintptr_t place = written != views.end() ? written->begin : 0;
    if (since_ == tuning::most_chains || (since_ != 0 && place == watched_ && place != 0)) {
      chains_ = since_;
      since_ = 0;
      is_due_ = false;
    }
    if (since_++ == 0) watched_ = place;
  }

  // Asks for a new count.
  float take_chains() {
    is_due_ = true;
    return static_cast<float>(chains_);
  }
  // Returns whether the next tasks need not be added, since that count is there.
  bool try_pause() {
    if (!is_due_) since_ = 0;
    return !is_due_;
  }

 private:
  std::uintptr_t watched_ = 0;
  unsigned since_ = 0, chains_ = tuning::most_chains;
  bool is_due_ = true;
};

}  // namespace tandem::detail
