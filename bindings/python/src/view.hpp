// NumPy's arrays as the scheduler sees them.
#pragma once

#include "interpreter.hpp"

#include <tandem/kernels.hpp>

#include <list>

namespace tandem::python {

class session;

using shape_list = std::vector<std::int64_t>;

// What the parts of one Array have in common.
struct allocation {
  const session* owner;  // whose tasks they wait for
  memory kind;
  bool borrowed;  // it is not a buffer's memory, and so must be kept for the tasks that view it
  std::list<std::span<std::byte>> exposed;  // what each NumPy view that is alive reaches; guarded by the GIL
  bool is_large = false;                    // enough to be a buffer_pool's
};

// The base of tandem.Array: an ndarray, with what a call needs to know of it worked out once.
struct view {
  explicit view(nb::object ndarray, std::shared_ptr<allocation> part_of = nullptr);

  memory kind() const { return whole != nullptr ? whole->kind : memory::shared; }
  // The shortest stretch of its bytes that holds all those that a NumPy array reaches.
  std::span<std::byte> exposed_part() const;
  kernels::array for_kernel() const { return {*type, bytes.data(), size, writable, kind(), shape}; }

  nb::object elements;
  std::shared_ptr<allocation> whole;  // null for an array of NumPy's own
  std::span<std::byte> bytes;         // means nothing unless it is contiguous
  shape_list shape;
  std::size_t size = 0;
  std::optional<kernels::number_type> type;
  bool suits_kernels = false;  // it is contiguous and aligned, and has a type
  bool writable = false;
};

// As Python spells them.
std::string_view name_of(memory);
memory memory_named(std::string_view);

nb::handle numpy();
nb::object dtype_of(kernels::number_type);

// As an ndarray of bytes.
nb::object bytes_owned_by(const nb::capsule& owner, std::span<std::byte>);
// The same for memory from runtime::alloc.
nb::object as_ndarray(buffer<std::byte>);
// The same for the result of runtime::share, with the object whose memory that is.
nb::object as_ndarray(buffer<std::byte>, nb::object owner);
// The same for bytes that `claim` lends or borrows. That is destroyed first, outside tasks and without the GIL.
nb::object as_ndarray(std::span<std::byte>, std::shared_ptr<const void> claim, nb::object owner);

}  // namespace tandem::python
