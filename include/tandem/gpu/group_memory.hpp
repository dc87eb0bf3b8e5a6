// A worker's fast memory on AMD GPUs: the group segment, whose size the host gives in each dispatch.
#pragma once

#include <tandem/gpu/ring.hpp>

namespace tandem::detail::gpu {

inline constexpr unsigned most_lanes = 256, most_waves = most_lanes / 32;

struct group_memory {
  bool votes[most_waves];
  bool failure_ends_wave;  // the wave's lanes are not separate tasks
  bool lane_has_failed[most_lanes];
  worker_state state;
};

// It has a fixed address and is no variable, because Clang 19 compiles the use of a __shared__ variable two calls
// below an indirect call into a trap. The address is not 0, which C++ would read as null.
inline constexpr std::size_t group_memory_at = line_bytes;

// For a kernel that uses only the first `bytes` of worker_state::memory.
constexpr std::uint32_t group_bytes_with(std::size_t bytes) {
  return static_cast<std::uint32_t>(group_memory_at + offsetof(group_memory, state) + offsetof(worker_state, memory) +
                                    bytes);
}
inline constexpr std::uint32_t group_bytes = group_bytes_with(fast_bytes);

}  // namespace tandem::detail::gpu
