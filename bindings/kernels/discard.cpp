#include <tandem/detail/foreign_memory.hpp>
#include <tandem/kernels.hpp>

namespace tandem::kernels {

// A request is a task on a core, which a kernel on the GPU would have to wait for.
void discard_values(runtime& rt, std::span<std::byte> bytes, placement writer) {
  if (detail::needs_copy_for(core_of(rt), bytes, writer))
    detail::request_of_cache(core_of(rt), detail::cache_request::forget, bytes, contents::discard);
}

}  // namespace tandem::kernels
