// NumPy's arrays as the scheduler sees them.
#pragma once

#include "interpreter.hpp"

#include <tandem/kernels.hpp>

namespace tandem::python {

class session;

// The base of tandem.Array: an ndarray, with what a call needs to know of it worked out once.
struct view {
  view(nb::object ndarray, bool is_borrowed, const session* its_owner = nullptr);

  nb::object elements;
  std::span<std::byte> bytes;  // means nothing unless it is contiguous
  std::size_t size = 0;
  std::optional<kernels::number_type> type;
  bool contiguous = false, writable = false;
  bool borrowed;         // its memory is not a buffer's, and so must be kept for the tasks that view it
  const session* owner;  // whose tasks it waits for; null for an array of NumPy's own
};

nb::handle numpy();
nb::object dtype_of(kernels::number_type);

// Zeroed memory from runtime::alloc, as an ndarray of bytes.
nb::object as_ndarray(buffer<std::byte>);
// The same for the result of runtime::share, with the object whose memory that is.
nb::object as_ndarray(buffer<std::byte>, nb::object owner);

}  // namespace tandem::python
