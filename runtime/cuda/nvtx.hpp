// Ranges for Nsight and other users of NVTX, in a domain of their own.
#pragma once

#include "runtime/profiler.hpp"

#include <nvtx3/nvToolsExt.h>

#include <cstdlib>

namespace tandem::detail::nvtx {

inline nvtxDomainHandle_t domain() {
  static const nvtxDomainHandle_t made = nvtxDomainCreateA("tandem");
  return made;
}

template <auto Begin>
auto begin_range(const char* name) {
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = name;
  return Begin(domain(), &range);
}

inline constexpr profiler_calls calls{.push = [](const char* name) { begin_range<nvtxDomainRangePushEx>(name); },
                                      .pop = [] { nvtxDomainRangePop(domain()); },
                                      .start = &begin_range<nvtxDomainRangeStartEx>,
                                      .end = [](std::uint64_t started) { nvtxDomainRangeEnd(domain(), started); }};

// A profiler names its library in this variable, which is how NVTX itself finds it.
inline const profiler_calls* attached() { return std::getenv("NVTX_INJECTION64_PATH") != nullptr ? &calls : nullptr; }

}  // namespace tandem::detail::nvtx
