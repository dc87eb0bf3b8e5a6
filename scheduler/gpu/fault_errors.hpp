// What tasks fail with after a fault of their GPU, whichever executor has them.
#pragma once

#include <fmt/format.h>
#include <tandem/error.hpp>

#include <string_view>

namespace tandem::detail {

inline error lost_to_fault(std::string_view label, std::string_view fault) {
  return error(fmt::format("the GPU failed ({}) while {} was on it", fault, label));
}

inline error refused_after_fault(std::string_view label, std::string_view fault) {
  return error(fmt::format("{} did not run: the GPU has failed ({})", label, fault));
}

}  // namespace tandem::detail
