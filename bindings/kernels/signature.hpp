// A kernel's parameter list, parsed.
#pragma once

#include <tandem/kernels.hpp>

namespace tandem::kernels {

// A call notes in one word which of its arguments are arrays.
inline constexpr std::size_t most_arguments = 64;

struct signature {
  // Throws a compile_error.
  explicit signature(std::string_view text);

  // What one argument of a call is for.
  struct slot {
    std::string name;  // such as "x" or "p.mass"
    number_type type;
    access mode;
    std::size_t first_of_record;  // its own index, unless it is a later field
  };

  std::string team_name;  // empty if it takes none
  std::vector<parameter> parameters;
  std::vector<slot> slots;
};

// Throws a compile_error that lists the choices.
number_type require_type(std::string_view name);

}  // namespace tandem::kernels
