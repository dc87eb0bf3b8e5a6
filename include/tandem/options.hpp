#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tandem {

// The environment variable beside a field sets it when the program leaves it at its default.
struct options {
  // How many threads run tasks at once; 0 is what the affinity mask and cgroup quota allow. TANDEM_THREADS
  unsigned threads = 0;
  // "auto", "none", "cuda", "hsa", or "sim" for tests. TANDEM_DEVICES
  std::string devices = "auto";
  // A file to write a trace to when the runtime is destroyed. TANDEM_TRACE
  std::string trace = {};
  // Bytes of stack for each GPU thread. The device reserves this for every thread that it can hold.
  std::size_t gpu_stack = 4096;
};

// Counts since the runtime was made. A loop counts once on each side that ran a part of it.
struct statistics {
  std::uint64_t cpu_tasks = 0;
  std::uint64_t gpu_tasks = 0;
  std::uint64_t steals = 0;        // jobs that one thread took from another
  std::uint64_t batches = 0;       // groups of tasks sent to the device
  std::uint64_t bytes_copied = 0;  // by runtime::copy; nothing else copies
};

}  // namespace tandem
