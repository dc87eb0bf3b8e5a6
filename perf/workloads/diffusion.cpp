#include "workloads/diffusion.hpp"

#include "harness/sampling.hpp"

#include <algorithm>
#include <random>

namespace bench {
namespace {

// The input repeats a small tile, so the result repeats what a core makes of that tile in a few milliseconds.
constexpr unsigned tile_bits = 7;

std::vector<float> iterated(const diffusion& shape, std::vector<float> grid) {
  std::vector<float> next(grid.size());
  for (unsigned step = 0; step < shape.steps; ++step, grid.swap(next)) {
    for (unsigned y = 0; y < shape.side(); ++y) {
      for (unsigned x = 0; x < shape.side(); ++x) next[shape.index(x, y)] = shape.next(grid.data(), x, y);
    }
  }
  return grid;
}

}  // namespace

figures diffusion::time(const setting& given, std::span<float> grid, const std::function<void()>& iterate) const {
  const diffusion small{tile_bits, steps};
  const auto for_each_stretch = [&](std::span<const float> tile, auto fn) {
    for (unsigned y = 0; y < side(); ++y) {
      for (unsigned x = 0; x < side(); x += small.side()) {
        fn(tile.subspan(small.index(0, y), small.side()), &grid[index(x, y)]);
      }
    }
  };

  std::minstd_rand noise;
  const auto run = [&] {
    std::vector<float> tile(small.cells());
    std::ranges::generate(tile, [&] { return std::uniform_real_distribution<float>()(noise); });
    for_each_stretch(tile, [](std::span<const float> row, float* at) { std::ranges::copy(row, at); });
    const double seconds = seconds_of(iterate);
    for_each_stretch(iterated(small, tile), [](std::span<const float> row, const float* at) {
      expect(std::equal(row.begin(), row.end(), at), "the grid differs from what a plain loop makes of it");
    });
    return seconds * milli;
  };
  return {sample(given, run, {.least = 5, .most = 5}).median()};
}

}  // namespace bench
