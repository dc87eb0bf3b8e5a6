#pragma once

#include <cstdint>
#include <string>

namespace soak {

struct settings {
  std::string devices;
  std::uint64_t tasks = 1'000'000'000;
  std::uint64_t seed = 1;
  double seconds = 600;
};

// These two print what they find, and return whether all was well.

// Forks, so it must come before anything starts CUDA or a thread.
bool provoke_faults(const settings& given);

bool run_mixed_tasks(const settings& given);

// Makes CUDA calls as an application would, and throws if one fails. Only a build with CUDA has it.
void make_own_cuda_calls();

}  // namespace soak
