#include "cholesky/matrix.hpp"

#include <cmath>
#include <cstdint>
#include <vector>

namespace cholesky {
namespace {

// Between -0.5 and 0.5.
double noise(std::size_t row, std::size_t column) {
  std::uint64_t bits = (row << 32 | column) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
  return static_cast<double>(static_cast<std::int32_t>(bits >> 32)) * 0x1p-32;
}

// The diagonal outweighs the rest of its row, which makes the matrix positive definite.
double element(tiling shape, std::size_t row, std::size_t column) {
  return row == column ? static_cast<double>(shape.order()) : noise(row, column);
}

// Calls visit(row, column, offset) for the elements on and below the diagonal.
template <class Visit>
void for_each_element(tiling shape, Visit visit) {
  const std::size_t width = shape.width;
  for (std::size_t i = 0; i < shape.tiles; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      for (std::size_t x = 0; x < width; ++x) {
        const std::size_t top = shape.offset(i, j) + x * width;
        for (std::size_t y = i == j ? x : 0; y < width; ++y) visit(i * width + y, j * width + x, top + y);
      }
    }
  }
}

}  // namespace

void generate(tiling shape, std::span<double> matrix) {
  for_each_element(shape, [&](std::size_t i, std::size_t j, std::size_t at) { matrix[at] = element(shape, i, j); });
}

double residual(tiling shape, std::span<const double> factor) {
  std::vector<double> x(shape.order()), wanted(x), half_way(x), found(x);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = noise(i, x.size());
  for_each_element(shape, [&](std::size_t i, std::size_t j, std::size_t at) {
    const double a = element(shape, i, j);
    wanted[i] += a * x[j];
    if (i != j) wanted[j] += a * x[i];
    half_way[j] += factor[at] * x[i];
  });
  for_each_element(shape, [&](std::size_t i, std::size_t j, std::size_t at) { found[i] += factor[at] * half_way[j]; });

  double error = 0, length = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    error = std::hypot(error, found[i] - wanted[i]);
    length = std::hypot(length, wanted[i]);
  }
  return error / length;
}

}  // namespace cholesky
