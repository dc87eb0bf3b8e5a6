// What differs between compilers in turning a task type into device code. TANDEM_COMPILER names the one at work.
#pragma once

#include <tandem/detail/kernel_list.hpp>
#include <tandem/gpu/launch.hpp>
#if defined(__HIP__)
#include <tandem/gpu/launch_amdgpu.hpp>
#endif

#include <string_view>
#include <type_traits>

namespace tandem::detail {

using symbol_getter = const void* (*)();

struct host_compiler {
  template <class Fn>
  static constexpr bool lacks_device_code = false;

  template <class Fn>
  static constexpr bool copies_bytewise = std::is_trivially_copyable_v<Fn>;

  template <class Entry>
  static constexpr symbol_getter device_symbol() {
    return nullptr;
  }

  template <class Entry, std::size_t Bytes>
  static constexpr const void* (*launch_symbol)() = nullptr;

  // The kernel of a tree of spawned tasks.
  template <class Types>
  static constexpr symbol_getter tree_launch_symbol = nullptr;
};

#if defined(__CUDACC__)
#define TANDEM_COMPILER cuda_compiler

template <class Entry>
__device__ __noinline__ void device_entry(const void* args) {
  if constexpr (Entry::is_staged) __builtin_assume(__isShared(args));
  Entry::run(args);
}

// A kernel, because nvcc cannot name a device variable whose type involves a lambda. The call is never made. It has the
// linker record this type's stack as the kernel's, which it cannot do for the workers once any task recurses.
template <class Entry>
__global__ void report_entry_address(gpu::word* address) {
  *address = reinterpret_cast<gpu::word>(&device_entry<Entry>);
  if (threadIdx.x != 0) device_entry<Entry>(address);
}

template <class Entry>
const void* device_entry_symbol() {
  static_cast<void>(&kernel_listing<&device_entry_symbol<Entry>>::entry);
  return reinterpret_cast<const void*>(&report_entry_address<Entry>);
}

// A kernel for one type, which so has the registers that it needs and no more, and its arguments in constant memory.
// With __launch_bounds__ the compiler would take twice as many.
// Only a heavy type, which has no entry, takes arguments that are too large for that.
template <class Entry, std::size_t Bytes>
__global__ void launch_entry(const __grid_constant__ gpu::launch_terms terms,
                             const __grid_constant__ gpu::sized_args<Bytes> given) {
  gpu::serve_own_launch<Entry>(terms, &given);
}

// A block of over 256 threads can be launched only if the compiler has kept to its part of the registers. One of a warp
// or two has registers to spare, with which its loads overlap.
template <class Entry, std::size_t Bytes>
__global__ void __launch_bounds__(Entry::team_size)
    bounded_launch_entry(const __grid_constant__ gpu::launch_terms terms,
                         const __grid_constant__ gpu::sized_args<Bytes> given) {
  gpu::serve_own_launch<Entry>(terms, &given);
}

template <class Entry, std::size_t Bytes>
const void* launch_entry_symbol() {
  static_cast<void>(&kernel_listing<&launch_entry_symbol<Entry, Bytes>>::entry);
  if constexpr (Entry::team_size > 256 || Entry::team_size <= 64) {
    return reinterpret_cast<const void*>(&bounded_launch_entry<Entry, Bytes>);
  } else {
    return reinterpret_cast<const void*>(&launch_entry<Entry, Bytes>);
  }
}

// The same for the types of a tree of spawned tasks. They wait for memory often, so at least two workers share a
// multiprocessor.
template <class Types>
__global__ void __launch_bounds__(256, 2)
    tree_entry(const __grid_constant__ gpu::launch_terms terms, const __grid_constant__ gpu::launch_args given) {
  if (gpu::begin_launch(terms)) Types::run(&given);
}

template <class Types>
const void* tree_entry_symbol() {
  static_cast<void>(&kernel_listing<&tree_entry_symbol<Types>>::entry);
  return reinterpret_cast<const void*>(&tree_entry<Types>);
}

template <class Fn>
constexpr bool is_spelled_as_lambda() {
  return std::string_view(__PRETTY_FUNCTION__).find("Fn = lambda ") != std::string_view::npos;
}

struct cuda_compiler {
  template <class Fn>
  static constexpr bool is_portable_lambda = __nv_is_extended_host_device_lambda_closure_type(Fn);

  // nvcc itself refuses a function object that lacks TANDEM_FN.
  template <class Fn>
  static constexpr bool lacks_device_code = is_spelled_as_lambda<Fn>() && !is_portable_lambda<Fn>;

  // On the host such a lambda is a wrapper: the captures as the device lays them out, then a pointer of its own.
  // The device pass sees the lambda itself, and judges that.
  template <class Fn>
  static constexpr bool copies_bytewise = std::is_trivially_copyable_v<Fn>
#if !defined(__CUDA_ARCH__)
                                          || is_portable_lambda<Fn>
#endif
      ;

  // The linker gives the workers' kernel the registers of every entry, so a heavy type has none.
  template <class Entry>
  static constexpr symbol_getter device_symbol() {
    if constexpr (Entry::is_heavy) {
      return nullptr;
    } else {
      return &device_entry_symbol<Entry>;
    }
  }

  template <class Entry, std::size_t Bytes>
  static constexpr const void* (*launch_symbol)() = &launch_entry_symbol<Entry, Bytes>;

  template <class Types>
  static constexpr symbol_getter tree_launch_symbol = &tree_entry_symbol<Types>;
};

#elif defined(__HIP__)
#define TANDEM_COMPILER amdgpu_compiler

template <class Entry>
__attribute__((device, noinline)) void device_entry(const void* args) {
#if TANDEM_DEVICE_PASS
  gpu::machine::group().failure_ends_wave = Entry::is_team;
#endif
  Entry::run(args);
}

// The back end reads this from the loaded code.
template <class Entry>
__attribute__((device)) gpu::entry_function device_entry_address = &device_entry<Entry>;

// Never launched. The code object records its stack, which is the entry's. And Clang reports a call to a function that
// lacks TANDEM_FN only if it can trace it from a kernel, whose name the message then has.
template <class Entry>
__attribute__((global)) void task_must_be_marked_tandem_fn(const void* args) {
  device_entry<Entry>(args);
}

template <class Entry>
const void* device_entry_symbol() {
  static const gpu::entry_symbols symbols{static_cast<const void*>(&device_entry_address<Entry>),
                                          reinterpret_cast<const void*>(&task_must_be_marked_tandem_fn<Entry>)};
  return &symbols;
}

// A kernel for one type, which so has the registers, the stack and the group memory that it needs and no more.
// Only a heavy type, which has no entry, takes arguments that are too large for the parameter.
template <class Entry>
TANDEM_OWN_KERNEL void launch_entry(gpu::group_pointer, gpu::launch_terms, gpu::launch_args) {
#if TANDEM_DEVICE_PASS
  gpu::enter_own_kernel();
  gpu::serve_own_launch<Entry>(gpu::own_parameters().terms, &gpu::own_parameters().args);
#endif
}

template <class Entry>
const void* launch_entry_symbol() {
  static const gpu::launch_symbols symbols{reinterpret_cast<const void*>(&launch_entry<Entry>), 0};
  return &symbols;
}

// The same for the types of a tree of spawned tasks, whose warps keep their state in the teams' memory.
template <class Types>
TANDEM_OWN_KERNEL void tree_entry(gpu::group_pointer, gpu::launch_terms, gpu::launch_args) {
#if TANDEM_DEVICE_PASS
  gpu::enter_own_kernel();
  if (gpu::begin_launch(gpu::own_parameters().terms)) Types::run(&gpu::own_parameters().args);
#endif
}

template <class Types>
const void* tree_entry_symbol() {
  static const gpu::launch_symbols symbols{reinterpret_cast<const void*>(&tree_entry<Types>), gpu::fast_bytes};
  return &symbols;
}

// Clang compiles every lambda for both sides, and itself refuses a function object that lacks TANDEM_FN.
struct amdgpu_compiler : host_compiler {
  // The workers' kernel has the registers of every entry, so a heavy type has none.
  template <class Entry>
  static constexpr symbol_getter device_symbol() {
    if constexpr (Entry::is_heavy) {
      return nullptr;
    } else {
      return &device_entry_symbol<Entry>;
    }
  }

  template <class Entry, std::size_t>
  static constexpr const void* (*launch_symbol)() = &launch_entry_symbol<Entry>;

  template <class Types>
  static constexpr symbol_getter tree_launch_symbol = &tree_entry_symbol<Types>;
};

#else
#define TANDEM_COMPILER host_compiler
#endif

}  // namespace tandem::detail
