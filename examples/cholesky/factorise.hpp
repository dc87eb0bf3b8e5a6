// The tiled Cholesky factorisation as its textbook loops. The views give the order.
#pragma once

#include "cholesky/matrix.hpp"

#include <tandem/tandem.hpp>

namespace cholesky {

// Overwrites `matrix` with L, where L L' is what it held. `flaws` gets LAPACK's `info` for each tile of the diagonal.
// The last four are the tasks, named after the routines that they call.
template <class Policy>
void factorise(tandem::runtime& rt, const Policy& where, tiling shape, tandem::slice<double> matrix,
               tandem::slice<int> flaws, auto potrf, auto trsm, auto syrk, auto gemm) {
  const auto tile = [&](std::size_t i, std::size_t j) { return matrix.slice(shape.offset(i, j), shape.tile_size()); };
  const int width = static_cast<int>(shape.width);
  for (std::size_t k = 0; k < shape.tiles; ++k) {
    // The next step waits for this column and the one after it, and the other updates fill the gaps.
    const auto step = [&](const char* name, std::size_t column) {
      return where.named(name).priority(column <= k + 1 ? tandem::priority::high : tandem::priority::normal);
    };
    rt.submit(step("potrf", k), potrf, width, tile(k, k), flaws.slice(k, 1));
    for (std::size_t i = k + 1; i < shape.tiles; ++i) rt.submit(step("trsm", k), trsm, width, tile(k, k), tile(i, k));
    for (std::size_t j = k + 1; j < shape.tiles; ++j) {
      rt.submit(step("syrk", j), syrk, width, tile(j, k), tile(j, j));
      for (std::size_t i = j + 1; i < shape.tiles; ++i) {
        rt.submit(step("gemm", j), gemm, width, tile(i, k), tile(j, k), tile(i, j));
      }
    }
  }
}

}  // namespace cholesky
