// A strict test double of the HSA Runtime. It is no GPU: CPU threads run the worker loop and the host's code.
//
// It ends the process when a caller breaks a rule of HSA, and is as awkward as HSA allows: waits end early, queues
// start full, and the pools come in an unhelpful order. Programs load it through TANDEM_HSA_LIBRARY, and must export
// their symbols. HSA_DOUBLE lists the quirks of the machine that it plays:
//
//   apu            reaches all host memory          no_gpu        has only a CPU agent
//   moves_locked   maps locked memory elsewhere     gfx803        has a GPU that nobody compiles for
//   queue_error    fails the first dispatch         memory_fault  faults in the first dispatch
//   no_queue       cannot create a queue            no_driver     cannot start
//   two_nodes      has a second NUMA node with a GPU, and before both GPUs a gfx803
//   gfx1151        has that GPU, which also runs generic code
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdint>
#include <cstring>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace hsa_double {

inline constexpr hsa_agent_t cpu{1}, gpu{2}, second_cpu{3}, second_gpu{4}, old_gpu{5};
inline constexpr std::uint32_t smallest_queue = 4, largest_queue = 64, largest_group = 4;

enum class pool : std::uint8_t { none, host_coarse, kernarg, host_fine, group, device };

// A pool's handle holds its kind and its agent.
inline pool kind_of(hsa_amd_memory_pool_t of) { return static_cast<pool>(of.handle & 0xff); }
inline hsa_agent_t owner_of(hsa_amd_memory_pool_t of) { return {of.handle >> 8}; }

// Prints the rule and ends the process with status 70, unless it `holds`.
void require(bool holds, std::string_view rule);
bool has_quirk(std::string_view);
// The processor's name with its features, and then that of its family if it has one.
std::vector<std::string> isas_of(hsa_agent_t);

// Begins every function of the API: checks that the runtime may be used, and locks all of the double's state.
[[nodiscard]] std::unique_lock<std::mutex> enter();

template <class T>
hsa_status_t answer(void* to, const T& value) {
  std::memcpy(to, static_cast<const void*>(&value), sizeof(T));
  return HSA_STATUS_SUCCESS;
}

// Returns whether a handler took it.
bool raise_memory_fault(std::uint64_t address);

// The pool through which a GPU reaches all of a range, if it does.
pool pool_reaching(hsa_agent_t, const void* data, std::size_t bytes);
// Whether a dispatch that has not completed uses any of a range.
bool is_in_use(const void* data, std::size_t bytes);

// The first 64 bytes of a kernel, as LLVM's AMDGPU guide lays them out.
struct kernel_descriptor {
  std::uint32_t group_bytes, private_bytes, kernarg_bytes;
  std::uint8_t unused[44];
  std::uint16_t properties;
  std::uint8_t reserved[6];

  bool has_dynamic_stack() const { return (properties >> 11 & 1) != 0; }
};
// Null unless `object` is a kernel of a frozen executable.
const kernel_descriptor* kernel_at(std::uint64_t object);
std::string_view name_of_kernel(std::uint64_t object);
// The host's code for the kernel of a task type, and null for any other kernel.
void (*task_of_kernel(std::uint64_t object))(const void*);

}  // namespace hsa_double

// For a task that asks how it is run: the least private bytes, and the least group bytes, of the unfinished dispatches.
extern "C" std::uint32_t hsa_double_least_stack();
extern "C" std::uint32_t hsa_double_least_group_memory();
