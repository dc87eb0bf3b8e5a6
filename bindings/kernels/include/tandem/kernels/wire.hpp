// What the library and a compiled kernel know of each other.
#pragma once

#include <tandem/detail/loop/grid.hpp>
#include <tandem/gpu/ring.hpp>
#include <tandem/gpu/symbols_amdgpu.hpp>
#include <tandem/kernels/number_type.hpp>

namespace tandem::kernels::wire {

using detail::gpu::word;

// A result, widened. Only a complex one has a second word.
struct result_bits {
  word first, second;
};

// One argument. After the arguments come, in this order:
//   each named extent;
//   if the kernel has several indices, {iterations, first extent} and {second extent, third};
//   for each argument that is a task's result, {its address, its type}. With no address, it is in the argument's slot;
//   a map's output, a reduction's identity, or the slots of along_slot.
struct slot {
  word bits;         // a value, or the address of an array
  std::size_t size;  // of an array, or the second word of a complex128
};

// One pass of a reduction along an axis sees the loop as (outer, length, inner), and folds pieces of `length`.
namespace along_slot {
inline constexpr std::size_t output = 0, identity = 1;
inline constexpr std::size_t partials = 2;  // an earlier pass's output to fold, or null to run the body
inline constexpr std::size_t length_and_inner = 3, piece_and_axis = 4, count = 5;
}  // namespace along_slot

inline constexpr std::size_t most_chunks = detail::most_chunks_of(sizeof(result_bits), true);  // of a reduction

// What a device gets. The slots follow.
struct header {
  std::size_t iterations;
  word* result;
};

// The one symbol of a kernel's shared library, named tandem_exports.
struct exports {
  // On a core. Returns the body's result, or for a reduction `total` combined with those of the range.
  result_bits (*run)(const slot*, std::size_t begin, std::size_t end, result_bits total);
  result_bits (*combine)(result_bits, result_bits);  // null unless it is a reduction
  detail::gpu::entry_function serve;
  bool returns;
  number_type result;

  // As a task_kind and a gpu_kind want them.
  const char* (*spelling)();
  const void* (*entry_symbol)();
  const void* (*launch_symbol)();
};

}  // namespace tandem::kernels::wire
