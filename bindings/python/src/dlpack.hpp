// The one field of a DLPack capsule that NumPy cannot deal with. It does the rest, taking the memory for the host's.
#pragma once

#include "interpreter.hpp"

namespace tandem::python {

// A DLDeviceType, and which one of that type.
using dlpack_device = std::pair<std::int32_t, std::int32_t>;

// Changes the device of a capsule of either layout, consumed or not, and returns the one that it had.
dlpack_device relabel(const nb::capsule&, dlpack_device);

}  // namespace tandem::python
