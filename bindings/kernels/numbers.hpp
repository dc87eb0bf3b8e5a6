#pragma once

#include <tandem/kernels.hpp>

namespace tandem::kernels {

// The type of eight bytes in which results travel and reductions are taken. It agrees with forms::widened.
number_type widened(number_type);

}  // namespace tandem::kernels
