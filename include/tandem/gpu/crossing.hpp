// Words in shared memory that one side of the bus writes while the other may be reading them.
#pragma once

#include <tandem/gpu/atomics.hpp>

namespace tandem::detail::gpu::crossing {

// A release and an acquire. On a core they are sequentially consistent too, which its protocols for sleeping need.
TANDEM_FN inline void publish(word& to, word value) {
#if TANDEM_DEVICE_PASS
  machine::store_host(to, value);
#else
  __atomic_store_n(&to, value, __ATOMIC_SEQ_CST);
#endif
}

TANDEM_FN inline word observe(const word& from) {
#if TANDEM_DEVICE_PASS
  return machine::load_host(from);
#else
  return __atomic_load_n(&from, __ATOMIC_SEQ_CST);
#endif
}

// Each word is released and acquired, so whoever reads one of a write sees all that the writer did before it.
// Under CUDA one fence serves for all of them, and their trips over the bus overlap.
TANDEM_FN inline void write(word* to, const word* from, std::size_t words) {
#if defined(__CUDA_ARCH__)
  __threadfence_system();
  for (std::size_t i = 0; i < words; ++i) static_cast<volatile word*>(to)[i] = from[i];
#else
  for (std::size_t i = 0; i < words; ++i) machine::store_host(to[i], from[i]);
#endif
}

TANDEM_FN inline void read(word* to, const word* from, std::size_t words) {
#if defined(__CUDA_ARCH__)
  for (std::size_t i = 0; i < words; ++i) to[i] = static_cast<const volatile word*>(from)[i];
  __threadfence_system();
#else
  for (std::size_t i = 0; i < words; ++i) to[i] = machine::load_host(from[i]);
#endif
}

}  // namespace tandem::detail::gpu::crossing
