// NVRTC and nvJitLink, which are loaded when first wanted and run in this process.
#pragma once

#include "tool.hpp"

namespace tandem::kernels {

// Both throw an error if their library is missing, or if Tandem was built without CUDA.

// Compiles `source` to the cubin `output`. It takes NVRTC's options, and -I is relative to the folder.
const tool& device_compiler();
// Links cubins to `output`. It takes nvJitLink's options, and the names of files.
const tool& device_linker();

}  // namespace tandem::kernels
