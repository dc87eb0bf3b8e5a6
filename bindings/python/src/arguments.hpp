// Python's objects as the arguments of a kernel.
#pragma once

#include "view.hpp"

namespace tandem::python {

class arguments {
 public:
  // Throws an argument_error that names the parameter. The kernel makes the checks that need no Python.
  arguments(const session&, const kernels::kernel&, const nb::args& given);

  // Where a map puts its results.
  kernels::array add_output(nb::handle given);

  std::vector<kernels::argument> converted;
  std::vector<kept> borrowed;  // to be kept until the task has finished
  nb::object mapped;           // the first array that stands for a value, or else the first of any, or else null

 private:
  struct place {
    std::string_view parameter, field;
    bool is_value;
  };

  kernels::argument convert(nb::handle given, place);
  kernels::array convert(nb::handle given, const view&, place);
  nb::object member_of(nb::handle record, place) const;
  [[noreturn]] void refuse(place, std::string_view why) const;

  const session& session_;
  const kernels::kernel& kernel_;
  bool mapped_is_value_ = false;
};

// For a bool, an int or a float, or NumPy's scalars of those kinds. Otherwise, or past 64 bits, gives nothing.
std::optional<kernels::number> number_from(nb::handle);

}  // namespace tandem::python
