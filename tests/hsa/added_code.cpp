// A kernel that is compiled at run time, on the workers and then in a launch of its own.
#include <tandem/kernels.hpp>

#include <cstdio>
#include <numeric>
#include <vector>

namespace kernels = tandem::kernels;

int main() {
  tandem::runtime rt({.threads = 2, .devices = "hsa"});
  auto x = rt.alloc<float>(100'000);
  std::iota(x.begin(), x.end(), 0.F);
  const kernels::kernel element({.parameters = "in<float> x", .body = {"return fabs(x[i]);"}});
  const std::vector<kernels::argument> arguments{kernels::array{kernels::number_type::float32, x.data(), x.size()}};
  const auto sum_of = [&](std::size_t n) {
    kernels::call how;
    how.shape = kernels::form::reduce;
    how.where = tandem::detail::placement::gpu;
    how.n = n;
    how.arguments = arguments;
    return std::get<double>(element.submit(rt, how).get());
  };
  std::printf("short: %.0f\n", sum_of(10));
  std::printf("long: %.0f\n", sum_of(x.size()));
  try {
    sum_of(x.size() + 1);
  } catch (const tandem::error& refusal) {
    std::puts(refusal.what());
  }
}
