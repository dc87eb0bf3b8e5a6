#include "scheduler/engine.hpp"

#include <tandem/kernels.hpp>

namespace tandem::kernels {

// A request is a task on a core, which a kernel on the GPU would have to wait for.
void discard_values(runtime& rt, std::span<std::byte> bytes, placement writer) {
  detail::device_cache& cache = cache_of(core_of(rt));
  const detail::viewed_range all{detail::byte_range::of(bytes.data(), bytes.size()), access::write, 0};
  const std::optional<detail::cached_bytes> stale = cache.to_move({&all, 1});
  if (stale && (writer == placement::cpu ? stale->for_cores : stale->for_device) != 0)
    cache.steer(detail::cache_request::forget, all, contents::discard);
}

}  // namespace tandem::kernels
