#pragma once

#include "support/support.hpp"

#include <tandem/kernels.hpp>

#include <vector>

namespace test {

namespace kernels = tandem::kernels;

template <class Floats>
kernels::array floats(Floats&& range) {
  return {kernels::number_type::float32, range.data(), range.size()};
}

inline tandem::task<kernels::number> run(tandem::runtime& rt, const kernels::kernel& code, kernels::call how,
                                         const std::vector<kernels::argument>& arguments) {
  how.arguments = arguments;
  return code.submit(rt, how);
}

inline kernels::kernel saxpy() {
  return kernels::kernel({.parameters = "float a, in<float> x, inout<float> y", .body = {"y[i] += a * x[i];"}});
}

}  // namespace test
