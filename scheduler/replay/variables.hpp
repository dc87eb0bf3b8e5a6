// The variables of one recording, and which of them are the arguments of a replay.
#pragma once

#include "runtime/address_space.hpp"
#include "scheduler/task/accesses.hpp"

#include <tandem/detail/variable.hpp>
#include <tandem/gpu/graph_layout.hpp>

#include <unordered_map>
#include <vector>

namespace tandem::detail {

class variable_table {
 public:
  explicit variable_table(address_space& memory) : memory_(memory) {}

  variable_place add(std::size_t bytes, std::size_t alignment);
  variable_place add_parameter(replay_argument expected, std::size_t alignment);

  bool empty() const { return blocks_.empty(); }
  bool has_parameters() const { return !parameters_.empty(); }
  bool has(variable_place) const;
  bool is_variable(const viewed_range& view) const { return blocks_.contains(view.begin); }
  // What they take in a graph's device memory.
  std::size_t bytes() const { return end_; }

  // Throws unless there is one of the right type for each parameter.
  gpu::graph_arguments pack(std::span<const replay_argument>) const;
  // Gives the parameters in shared memory these values.
  void unpack(const gpu::graph_arguments&) const;

 private:
  struct parameter {
    replay_argument expected;
    variable_place place;
  };

  variable_place allocate(std::size_t offset, std::size_t bytes, std::size_t alignment);

  address_space& memory_;
  std::unordered_map<std::uintptr_t, owned_block> blocks_;  // by address
  std::vector<parameter> parameters_;
  std::size_t parameters_end_ = 0, end_ = sizeof(gpu::graph_arguments);
};

}  // namespace tandem::detail
