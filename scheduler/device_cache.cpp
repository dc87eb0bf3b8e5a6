#include "scheduler/device_cache.hpp"

namespace tandem::detail {

void* on_device(const device_cache&, const volatile void* address) noexcept { return const_cast<void*>(address); }

}  // namespace tandem::detail
