// The wavefront row: a task for each cell of a grid, which needs the cells above it and to its left.
#pragma once

#include "harness/sampling.hpp"

#include <cstdint>

namespace bench {

// Tasks fill rows and columns 1 to size(); row 0 and column 0 are a border of zeros.
class wavefront {
 public:
  using value = std::uint32_t;

  explicit wavefront(std::size_t size) : size_(size), cells_((size + 1) * (size + 1)) {}

  static value next(value above, value left) { return 3 * above + left + 1; }

  std::size_t size() const { return size_; }
  value& at(std::size_t y, std::size_t x) { return cells_[y * (size_ + 1) + x]; }
  void compute(std::size_t y, std::size_t x) { at(y, x) = next(at(y - 1, x), at(y, x - 1)); }

  template <class Fn>
  void for_each_cell(Fn fn) const {
    for (std::size_t y = 1; y <= size_; ++y) {
      for (std::size_t x = 1; x <= size_; ++x) fn(y, x);
    }
  }

  bool operator==(const wavefront&) const = default;

 private:
  std::size_t size_;
  std::vector<value> cells_;
};

// `fill(grid)` returns the seconds that it took to build and run its tasks, which leaves out destroying a graph.
template <class Fill>
figures time_wavefront(const setting& given, Fill fill) {
  const std::size_t size = given.size(512, 32);
  wavefront expected(size);
  expected.for_each_cell([&](std::size_t y, std::size_t x) { expected.compute(y, x); });
  const auto run = [&] {
    wavefront grid(size);
    const double seconds = fill(grid);
    expect(grid == expected, "the grid differs from a serial run's");
    return seconds * nano / static_cast<double>(size * size);
  };
  return {sample(given, run).median()};
}

}  // namespace bench
