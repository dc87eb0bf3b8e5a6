// The resident workers of an image, for NVRTC. See gpu/linked_code.hpp.
#pragma once

#include <tandem/gpu/linked_code.hpp>
#include <tandem/gpu/worker.hpp>

namespace tandem::detail::gpu {

extern "C" {
__constant__ entry_function tandem_entries[most_linked_entries];  // written by the back end
}

// An entry is one more than its place in the table.
struct call_linked_entry {
  __device__ void operator()(word entry, const void* args) const { tandem_entries[entry - 1](args); }
};

extern "C" __global__ void __launch_bounds__(256) tandem_workers(const __grid_constant__ lease terms) {
  serve(terms, call_linked_entry{});
}

}  // namespace tandem::detail::gpu
