// What the bindings need of the HSA back end to run kernels that they compile. Only that back end defines it.
#pragma once

#include <string>
#include <vector>

namespace tandem::detail::hsa {

// For code that is compiled while the program runs. It is a bundle with all of targets_in_use(), whose entries keep
// within the registers that runtime/hsa/device/workers.cpp reserves. `name` is its own stand-in. Both must last for
// ever.
void add_symbol(const char* bundle, const char* name);

// Those of the GPUs that runtimes can use. It is empty until one has started.
std::vector<std::string> targets_in_use();

}  // namespace tandem::detail::hsa
