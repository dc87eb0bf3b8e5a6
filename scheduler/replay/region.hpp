// A stretch of a recording without a branch: its tasks, the dependencies among them, and what comes next.
#pragma once

#include "scheduler/deps/tracker.hpp"

#include <tandem/detail/variable.hpp>

#include <optional>
#include <vector>

namespace tandem::detail {

struct task_discarder {
  void operator()(task_record*) const;
};
using unsubmitted_task = std::unique_ptr<task_record, task_discarder>;

class region {
 public:
  struct node {
    unsubmitted_task task;  // null for a join, which only stands for the nodes that it follows
    viewed_range joined{};  // of a join
    // Both hold distinct indices, in order. The second is for the iteration before, and only if has_laps().
    std::vector<std::size_t> earlier, in_last_lap;
    std::size_t depth = 0, followers = 0;
  };

  void add(unsubmitted_task, std::span<const viewed_range>);
  // Call once, after the last add().
  void close(bool is_loop_body);

  std::span<const node> nodes() const { return nodes_; }
  // Whether it is a whole loop body whose iterations may overlap. The decider is the last node to write its condition.
  bool has_laps() const { return decider_.has_value(); }
  std::size_t decider() const { return *decider_; }

  // Whether it ends a loop, if `index` is its own.
  bool goes_back(std::size_t index) const { return condition && next_if_true <= index; }

  std::optional<variable_place> condition;
  std::size_t next = 0, next_if_true = 0;  // indices of regions

 private:
  // One more than a node's index.
  struct node_number {
    std::size_t value = 0;
    bool unfinished() const { return value != 0; }
    bool operator==(const node_number&) const = default;
  };

  template <class Visit>
  static void for_each_view(const node&, Visit);
  void join_conflicts_of(const viewed_range&);
  void append(node, std::span<const viewed_range>);
  void link_laps();

  tracker<node_number> users_;
  std::vector<node> nodes_;
  std::optional<std::size_t> decider_;
};

// Sorts, and drops repetitions.
void keep_distinct(std::vector<std::size_t>&);

}  // namespace tandem::detail
