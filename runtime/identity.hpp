// What measured times depend on.
#pragma once

#include <string>

namespace tandem::detail {

// The kind of processor, and how many it has.
std::string machine_identity();

// Changes whenever the program or library that holds Tandem is built from other code.
std::string build_identity();

}  // namespace tandem::detail
