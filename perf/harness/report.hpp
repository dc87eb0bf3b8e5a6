#pragma once

#include "harness/job.hpp"

namespace bench {

// Both take jobs that have their results.
void print_json(const std::vector<job>& jobs);
void print_table(const std::vector<job>& jobs);

}  // namespace bench
