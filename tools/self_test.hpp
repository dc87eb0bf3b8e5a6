// What the `tandem` command finds out by running tasks on a device.
#pragma once

#include <tandem/tandem.hpp>

#include <span>

namespace tool {

struct trial {
  const char* name;
  void (*run)(tandem::runtime&);  // throws what went wrong
};

// From the simplest to the hardest, so that the first failure says the most.
std::span<const trial> trials();

bool reaches_ordinary_memory(tandem::runtime&);

}  // namespace tool
