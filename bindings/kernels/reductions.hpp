// The combinations that runtime kernels know by name. They all commute.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>

namespace tandem::kernels {

struct named_reduction {
  std::string_view name, expression;
  double identity;  // an infinity stands for the end of an integer's range too
};

inline constexpr std::array<named_reduction, 4> named_reductions{
    {{"sum", "a + b", 0},
     {"product", "a * b", 1},
     {"min", "b < a || b != b ? b : a", std::numeric_limits<double>::infinity()},
     {"max", "a < b || b != b ? b : a", -std::numeric_limits<double>::infinity()}}};

// Null for an expression.
inline const named_reduction* reduction_named(std::string_view name) {
  const auto found = std::ranges::find(named_reductions, name, &named_reduction::name);
  return found != named_reductions.end() ? &*found : nullptr;
}

}  // namespace tandem::kernels
