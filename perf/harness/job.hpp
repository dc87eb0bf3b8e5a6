#pragma once

#include "harness/bench.hpp"
#include "harness/rows.hpp"

#include <cstdint>

namespace bench {

enum class status : std::uint8_t { pending, measured, missing, failed };

struct outcome {
  status state = status::pending;
  std::string reason = {};
  figures found = {};
  double seconds = 0;  // what the measurement cost, preparation included
};

// One entry at one number of threads.
struct job {
  const row* line;
  enrolled_entry entrant;
  setting given;
  outcome result = {};

  bool pending() const { return result.state == status::pending; }
};

struct selection {
  std::vector<std::string> rows;     // empty for all
  std::vector<std::string> systems;  // likewise
};

std::vector<job> plan_jobs(const selection& wanted, const setting& given);

// Gives every job its result.
void run_jobs(std::vector<job>& jobs);

}  // namespace bench
