// The kernels. They are compiled in the user's build, because the workers must be linked with the user's tasks.
#include "runtime/hsa/device/failing.hpp"
#include "runtime/hsa/registry.hpp"
#include "runtime/hsa/row_copy.hpp"

#include <tandem/gpu/worker.hpp>

namespace tandem::detail::hsa {

extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, largest_team))) void tandem_workers(gpu::lease terms) {
#if TANDEM_DEVICE_PASS
  static_assert(largest_team <= gpu::most_lanes);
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
