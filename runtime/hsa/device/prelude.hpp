// Comes before the first line of every file that is compiled for an AMD GPU, in place of HIP's headers. It gives device
// code the parts of the C and C++ libraries that need no operating system.
#pragma once
#pragma clang system_header

// <cstring> names in std only what has been declared before it. The condition makes these overloads of HIP's own,
// which a file may include too, rather than second definitions.
#define DEVICE_C_FUNCTION __attribute__((device, enable_if(true, ""))) inline
DEVICE_C_FUNCTION void* memcpy(void* to, const void* from, __SIZE_TYPE__ bytes) {
  return __builtin_memcpy(to, from, bytes);
}
DEVICE_C_FUNCTION void* memmove(void* to, const void* from, __SIZE_TYPE__ bytes) {
  return __builtin_memmove(to, from, bytes);
}
DEVICE_C_FUNCTION void* memset(void* to, int value, __SIZE_TYPE__ bytes) { return __builtin_memset(to, value, bytes); }

extern "C" __attribute__((device)) void tandem_fail_assertion(const char* condition);
DEVICE_C_FUNCTION void __assert_fail(const char* condition, const char*, unsigned, const char*) {
  tandem_fail_assertion(condition);
}
#undef DEVICE_C_FUNCTION

// Clang's own header has <cmath>, <algorithm>, <complex> and <new>. Its malloc would trap, or use a heap that only
// HIP's runtime sets up, so it is pointed at a function whose use stops the link.
#pragma push_macro("__HIP_ENABLE_DEVICE_MALLOC__")
#undef __HIP_ENABLE_DEVICE_MALLOC__
#define __HIP_ENABLE_DEVICE_MALLOC__ 1
#define __hip_malloc tandem_refuse_heap
#define __hip_free tandem_free_nothing
#define __ockl_dm_alloc tandem_refuse_heap
#define __ockl_dm_dealloc tandem_free_nothing
#include <__clang_hip_runtime_wrapper.h>
#undef __hip_malloc
#undef __hip_free
#undef __ockl_dm_alloc
#undef __ockl_dm_dealloc
#pragma pop_macro("__HIP_ENABLE_DEVICE_MALLOC__")

[[gnu::error("tandem: a task on an AMD GPU cannot use new or malloc; use a tandem::arena or team.scratch")]]
__device__ void tandem_task_allocates();

// The header declares them for integers if HIP is installed. Any virtual destructor mentions free.
extern "C" {
#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR >= 405
__device__ inline unsigned long long tandem_refuse_heap(unsigned long long) {
  tandem_task_allocates();
  return 0;
}
__device__ inline void tandem_free_nothing(unsigned long long) {}
#else
__device__ inline void* tandem_refuse_heap(__SIZE_TYPE__) {
  tandem_task_allocates();
  return nullptr;
}
__device__ inline void* tandem_free_nothing(void*) { return nullptr; }
#endif
}

// Clang gives every kernel a host stub that calls two of HIP's functions, and takes the parameters of one from whatever
// is declared by its name. Nothing calls the stubs of Tandem's kernels. This is an overload of HIP's own declaration,
// with the same layout, which no call in the application can match.
namespace tandem::detail::hsa {
class launch_extent {
  unsigned x_, y_, z_;
};
}  // namespace tandem::detail::hsa
int hipLaunchKernel(const void*, tandem::detail::hsa::launch_extent, tandem::detail::hsa::launch_extent, void**,
                    __SIZE_TYPE__, void*);
#if !defined(__HIP_DEVICE_COMPILE__)
asm(".weak hipLaunchKernel, __hipPopCallConfiguration");
#endif
