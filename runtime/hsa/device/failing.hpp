// What tandem::fail and a false assertion do on an AMD GPU. One file of each code object includes this.
//
// No instruction ends one lane. A wave of a team or of a launch ends as a whole. Otherwise the other lanes are other
// tasks, so the lane sets its flag and returns, and runtime/hsa/compiler/unwinding.hpp has each of its callers return
// at the sight of that.
#pragma once

#include <tandem/gpu/failure.hpp>

#if TANDEM_DEVICE_PASS
namespace tandem::detail::hsa {

// The application's own kernels may share functions with tasks, and have other things in their group memory. They are
// loaded apart from the workers, so for them this stays false.
[[gnu::visibility("hidden")]] __attribute__((device)) inline bool some_lane_has_failed = false;

__attribute__((device)) inline bool& own_failure_flag() {
  return gpu::machine::group().lane_has_failed[gpu::machine::rank()];
}

extern "C" [[gnu::always_inline]] __attribute__((device)) bool tandem_lane_has_failed() {
  return own_failure_flag() && __atomic_load_n(&some_lane_has_failed, __ATOMIC_RELAXED);
}

extern "C" [[gnu::noinline]] __attribute__((device)) void tandem_fail_lane(const char* why) {
  gpu::note_failure(why);
  if (gpu::machine::group().failure_ends_wave) {
    gpu::depart();
    gpu::machine::stop_thread();
  }
  __atomic_store_n(&some_lane_has_failed, true, __ATOMIC_RELAXED);
  own_failure_flag() = true;
}

extern "C" [[gnu::noinline]] __attribute__((device)) void tandem_fail_assertion(const char* condition) {
  char why[sizeof(gpu::failure_note::text)];
  std::size_t length = 0;
  const char* const parts[]{"assertion failed: ", condition};
  for (const char* part : parts) {
    while (*part != '\0' && length + 1 < sizeof why) why[length++] = *part++;
  }
  why[length] = '\0';
  tandem_fail_lane(why);
}

}  // namespace tandem::detail::hsa
#endif
