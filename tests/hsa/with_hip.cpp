// A program that uses HIP's runtime as well as Tandem, which it points at the test double.
#include "support/tasks.hpp"

#include <cstdio>

extern "C" int hipRuntimeGetVersion(int* version);  // NOLINT(readability-identifier-naming)

int main() {
  int version = 0;
  std::printf("HIP answered with status %d\n", hipRuntimeGetVersion(&version));
  tandem::runtime rt({.devices = "hsa"});
  auto x = rt.alloc<int>(1);
  rt.submit(tandem::on_gpu, test::fill{}, 7, x).get();
  std::printf("the task wrote %d\n", x[0]);
}
