// A vendor's profiler, which shows ranges with the names of tasks.
#pragma once

#include <cstdint>

namespace tandem::detail {

struct profiler_calls {
  // These nest within one thread.
  void (*push)(const char* name);
  void (*pop)();
  // These may overlap, and end on another thread.
  std::uint64_t (*start)(const char* name);
  void (*end)(std::uint64_t started);
};

// Null unless the process runs under one.
const profiler_calls* attached_profiler();

}  // namespace tandem::detail
