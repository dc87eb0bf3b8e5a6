// The kernels. They are compiled in the user's build, because the workers must be linked with the user's tasks.
#include "runtime/hsa/device/failing.hpp"
#include "runtime/hsa/registry.hpp"
#include "runtime/hsa/row_copy.hpp"

#include <tandem/gpu/worker.hpp>

namespace tandem::detail::hsa {

#if TANDEM_DEVICE_PASS
// A kernel gets the registers of the functions that are linked with it. These are for entries in added code too: LLVM
// keeps a function whose address is taken within what a work-group of 1,024 leaves each lane. That is at most 128
// vector registers, of which half may be accumulators.
__attribute__((device, always_inline)) inline void reserve_registers() {
  asm volatile("" : : : "v127", "s101");
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__) || \
    defined(__gfx9_4_generic__)
  asm volatile("" : : : "a63");
#endif
}
#endif

extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, largest_team))) void tandem_workers(gpu::lease terms) {
#if TANDEM_DEVICE_PASS
  static_assert(largest_team <= gpu::most_lanes);
  reserve_registers();
  own_failure_flag() = false;
#endif
  gpu::serve(terms);
}

extern "C" __attribute__((global)) void tandem_copy_rows(row_copy terms) {
#if TANDEM_DEVICE_PASS
  terms.run(gpu::machine::block() * gpu::machine::threads() + gpu::machine::rank());
#endif
}

const void* workers_symbol() { return reinterpret_cast<const void*>(&tandem_workers); }
const void* row_copy_symbol() { return reinterpret_cast<const void*>(&tandem_copy_rows); }

}  // namespace tandem::detail::hsa
