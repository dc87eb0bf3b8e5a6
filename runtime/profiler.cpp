#include "runtime/profiler.hpp"

// tandem_enable_gpu() links this into the program with the CUDA back end.
extern "C" [[gnu::weak]] const tandem::detail::profiler_calls* tandem_attached_nvtx();

namespace tandem::detail {

const profiler_calls* attached_profiler() {
  return &tandem_attached_nvtx != nullptr ? tandem_attached_nvtx() : nullptr;
}

}  // namespace tandem::detail
