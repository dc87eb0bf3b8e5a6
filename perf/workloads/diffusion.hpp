// The cached row: a five-point stencil iterated over a square grid whose edges wrap, from host memory to host memory.
#pragma once

#include "harness/bench.hpp"

#include <tandem/config.hpp>

#include <span>

namespace bench {

struct diffusion {
  unsigned side_bits;
  unsigned steps;  // even, so that the result is where the input was

  static diffusion of(const setting& given) { return given.quick ? diffusion{8, 4} : diffusion{13, 100}; }

  TANDEM_FN unsigned side() const { return 1U << side_bits; }
  TANDEM_FN unsigned cells() const { return side() << side_bits; }
  TANDEM_FN unsigned index(unsigned x, unsigned y) const {
    return (y & (side() - 1)) << side_bits | (x & (side() - 1));
  }

  // No product feeds a sum, so no compiler fuses anything, and every processor gets the same bits.
  TANDEM_FN float next(const float* from, unsigned x, unsigned y) const {
    return 0.2F * (from[index(x, y)] + from[index(x - 1, y)] + from[index(x + 1, y)] + from[index(x, y - 1)] +
                   from[index(x, y + 1)]);
  }

  // `iterate()` takes `grid`, which it finds filled anew, through all the steps, and returns when the host may read it.
  figures time(const setting& given, std::span<float> grid, const std::function<void()>& iterate) const;
};

}  // namespace bench
