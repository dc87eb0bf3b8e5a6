// The algorithm of examples/circles/lua/renderer.lua in C++, compiled ahead of time and with no tests of indices.
// Prints the median milliseconds of a frame on the GPU and a digest of the picture, for circles.lua to read.
#include "circles/scene.hpp"

#include <tandem/tandem.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

namespace {

using tandem::in;
using tandem::out;

constexpr unsigned count = 100'000, side = 800, frames = 101;
constexpr unsigned cell = 16;

struct sift {
  TANDEM_FN void operator()(std::size_t i, unsigned words, in<float> centres, in<float> radii,
                            out<std::uint32_t> bands) const {
    const unsigned first = static_cast<unsigned>(i) % words * 32, band = static_cast<unsigned>(i) / words;
    const float middle = (static_cast<float>(band) + 0.5F) * cell;
    std::uint32_t bits = 0;
    for (unsigned k = 0; k < 32 && first + k < centres.size(); ++k) {
      if (fabsf(centres[first + k] - middle) <= radii[first + k] + 0.5F * cell) bits |= 1U << k;
    }
    bands[i] = bits;
  }
};

TANDEM_FN unsigned lowest_bit(std::uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return __ffs(bits) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

struct shade {
  TANDEM_FN void operator()(std::size_t i, unsigned width, unsigned words, in<std::uint32_t> columns,
                            in<std::uint32_t> rows, in<float> xs, in<float> ys, in<float> radii, in<float> reds,
                            in<float> greens, in<float> blues, out<std::uint32_t> colours,
                            out<std::uint32_t> orders) const {
    const auto index = static_cast<unsigned>(i);
    const unsigned cells = (width + cell - 1) / cell, which = index / (cell * cell);
    const unsigned x = which % cells * cell + index % cell, y = which / cells * cell + index / cell % cell;
    if (x >= width || y >= width) return;

    const auto column = columns.slice(std::size_t{x / cell} * words, words);
    const auto row = rows.slice(std::size_t{y / cell} * words, words);
    circles::blend pixel;
    for (unsigned word = 0; word < words; ++word) {
      for (std::uint32_t bits = column[word] & row[word]; bits != 0; bits &= bits - 1) {
        const unsigned k = word * 32 + lowest_bit(bits);
        const circles::disc shape{xs[k], ys[k], radii[k] * radii[k], k + 1};
        if (!shape.covers(circles::area::centre(x), circles::area::centre(y))) continue;
        pixel.add({shape, {reds[k], greens[k], blues[k]}});
      }
    }
    const example::colour colour = pixel.finished().colour;
    colours[y * width + x] = std::uint32_t{colour.red} << 16 | std::uint32_t{colour.green} << 8 | colour.blue;
    orders[y * width + x] = pixel.order;
  }
};

// As renderer.random_scene makes it, in the columns x, y, radius, red, green and blue.
std::vector<tandem::buffer<float>> random_scene(tandem::runtime& rt) {
  std::vector<tandem::buffer<float>> scene(6);
  for (auto& column : scene) column = rt.alloc<float>(count, tandem::memory::cached);
  std::uint64_t seed = 1;
  for (unsigned i = 0; i < count; ++i) {
    for (std::size_t field = 0; field < scene.size(); ++field) {
      const double random = static_cast<double>(seed = seed * 16807 % 2147483647) / 2147483647;
      const double share = field == 2 ? 0.02 + 0.06 * random : random;
      scene[field][i] = static_cast<float>(field < 3 ? std::floor(4.0 * side * share + 0.5) / 4 : share);
    }
  }
  return scene;
}

bool is_right(const std::vector<tandem::buffer<float>>& scene, in<std::uint32_t> orders) {
  std::vector<circles::circle> rows(count);
  for (unsigned i = 0; i < count; ++i) rows[i].shape = {scene[0][i], scene[1][i], scene[2][i] * scene[2][i], i + 1};
  return std::ranges::equal(circles::render_serially(rows, side), orders, {}, &circles::pixel::order);
}

}  // namespace

int main() try {
  constexpr std::size_t cells = (side + cell - 1) / cell, pixels = std::size_t{side} * side;
  constexpr unsigned words = (count + 31) / 32;
  tandem::runtime rt;
  auto scene = random_scene(rt);
  auto columns = rt.alloc<std::uint32_t>(cells * words, tandem::memory::device);
  auto rows = rt.alloc<std::uint32_t>(cells * words, tandem::memory::device);
  auto colours = rt.alloc<std::uint32_t>(pixels), orders = rt.alloc<std::uint32_t>(pixels);

  std::vector<double> times(frames);
  for (double& took : times) {
    const auto begun = std::chrono::steady_clock::now();
    rt.for_each(tandem::on_gpu, columns.size(), sift{}, words, scene[0], scene[2], columns);
    rt.for_each(tandem::on_gpu, rows.size(), sift{}, words, scene[1], scene[2], rows);
    rt.for_each(tandem::on_gpu, cells * cells * cell * cell, shade{}, side, words, columns, rows, scene[0], scene[1],
                scene[2], scene[3], scene[4], scene[5], colours, orders)
        .get();
    for (auto& column : scene) rt.wait(column);  // which drops the GPU's copy, so that every frame sends it
    took = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - begun).count();
  }
  if (!is_right(scene, orders)) throw tandem::error("a pixel's order differs from the serial renderer's");

  std::uint64_t digest = 0;
  for (std::size_t i = 0; i < pixels; ++i) digest = (digest * 31 + colours[i] + orders[i]) % 2147483647;
  std::ranges::sort(times);
  std::printf("%f %lu\n", times[frames / 2], digest);
} catch (const tandem::error& failure) {
  static_cast<void>(std::fprintf(stderr, "%s\n", failure.what()));
  return 1;
}
