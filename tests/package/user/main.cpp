#include "squares.hpp"

#include <cstdio>

int main() {
  try {
    tandem::runtime rt;
    std::printf("%zu\n", sum_of_squares(rt, 100));
  } catch (const tandem::error& failure) {
    std::puts(failure.what());
    return 1;
  }
}
