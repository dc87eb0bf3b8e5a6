// Comes before the first line of a kernel that is compiled for an AMD GPU. The macros define for its tandem_form what
// detail/compiler.hpp does for a C++ type.
#pragma once

#include <tandem/kernels/std/math.hpp>
// The others need that one.
#include <hsa/failing.hpp>
#include <tandem/gpu/launch_amdgpu.hpp>

namespace tandem::detail::hsa {

// The plug-in looks for calls of the first, and adds calls of the second, once the optimiser has had its way with both.
[[gnu::used]] __attribute__((device)) inline auto* kept_fail = &tandem_fail_lane;
[[gnu::used]] __attribute__((device)) inline auto* kept_test = &tandem_lane_has_failed;

}  // namespace tandem::detail::hsa

#define TANDEM_AMDGPU_ENTRY(symbol, is_team)                                                        \
  __attribute__((device, noinline)) void tandem_entry(const void* args) {                           \
    detail::gpu::machine::group().failure_ends_wave = is_team;                                      \
    forms::serve<tandem_form>(args);                                                                \
  }                                                                                                 \
  extern "C" {                                                                                      \
  [[gnu::used]] __attribute__((device)) detail::gpu::entry_function symbol##_entry = &tandem_entry; \
  __attribute__((global)) void symbol##_caller(const void* args) { tandem_entry(args); }            \
  }

#define TANDEM_AMDGPU_LAUNCH(symbol, may_fold)                                                             \
  extern "C" TANDEM_OWN_KERNEL void symbol##_launch(detail::gpu::group_pointer, detail::gpu::launch_terms, \
                                                    detail::gpu::launch_args) {                            \
    const detail::gpu::launch_parameters& given = detail::gpu::own_parameters();                           \
    detail::gpu::enter_own_kernel();                                                                       \
    detail::gpu::prepare_launch(given.terms);                                                              \
    const auto& loop = *reinterpret_cast<const wire::header*>(&given.args);                                \
    detail::gpu::run_launch(given.terms, true, may_fold, [&] { tandem_form::serve(loop, true); });         \
  }
