// A generated symmetric positive definite matrix, of which the tiles on and below the diagonal are kept.
#pragma once

#include <cstddef>
#include <span>

namespace cholesky {

// Each tile is contiguous and in column-major order, as BLAS has it. They lie row by row.
struct tiling {
  std::size_t tiles;  // along a side
  std::size_t width;  // of each

  std::size_t order() const { return tiles * width; }
  std::size_t tile_size() const { return width * width; }
  std::size_t offset(std::size_t row, std::size_t column) const { return (row * (row + 1) / 2 + column) * tile_size(); }
  std::size_t size() const { return offset(tiles, 0); }
  double operations() const { return static_cast<double>(order() * order() * order()) / 3; }
};

void generate(tiling, std::span<double> matrix);

// |L L' x - A x| / |A x| for the generated A and a fixed x. Rounding alone leaves it far below `small_residual`.
double residual(tiling, std::span<const double> factor);
inline constexpr double small_residual = 1e-12;

}  // namespace cholesky
