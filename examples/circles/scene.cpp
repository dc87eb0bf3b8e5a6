#include "circles/scene.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

namespace circles {
namespace {

// In the unit square.
struct sketch {
  double x, y, radius;
  ink colour;
};

float quarters(double pixels) { return static_cast<float>(std::round(4 * pixels) / 4); }

// The pixels of a row or column that a circle may cover.
std::pair<unsigned, unsigned> span_of(float centre, float squared_radius, std::size_t side) {
  const float reach = std::sqrt(squared_radius) + 1;
  const auto within = [side](float at) { return static_cast<unsigned>(std::clamp(at, 0.F, static_cast<float>(side))); };
  return {within(centre - reach), within(centre + reach)};
}

}  // namespace

std::vector<circle> make_scene(std::string_view name, std::size_t count, std::size_t side, std::size_t frame) {
  std::mt19937 engine;
  const auto random = [&engine] { return static_cast<float>(engine() >> 8) / 0x1p24F; };
  const auto next = [&](std::size_t i) -> sketch {
    constexpr sketch rgb[]{{0.4, 0.5, 0.3, {1, 0, 0}}, {0.5, 0.5, 0.3, {0, 1, 0}}, {0.6, 0.5, 0.3, {0, 0, 1}}};
    if (name == "rgb") return rgb[i];
    const sketch even{random(), random(), 0.02 + 0.06 * random(), {random(), random(), random()}};
    if (name == "random") return even;
    const double distance = 0.6 * std::pow(even.x, 4), angle = 6.2832 * even.y;
    return {0.35 + distance * std::cos(angle), 0.4 + distance * std::sin(angle), even.radius / 10, even.colour};
  };

  std::vector<circle> scene(name == "rgb" ? 3 : count);
  const auto scale = static_cast<double>(side);
  const double drift = 0.05 * std::sin(0.05 * static_cast<double>(frame));
  for (std::size_t i = 0; i < scene.size(); ++i) {
    const sketch drawn = next(i);
    const float x = quarters(scale * (drawn.x + drift * (2 * random() - 1)));
    const float y = quarters(scale * (drawn.y + drift * (2 * random() - 1)));
    const float radius = quarters(scale * drawn.radius);
    // Both steps can be undone, so marks stay distinct; the shift keeps them from being evenly spaced.
    const auto spread = static_cast<std::uint32_t>((i + 1) * 0x9E3779B1U);
    scene[i] = {{x, y, radius * radius, spread ^ (spread >> 15)}, drawn.colour};
  }
  return scene;
}

std::vector<pixel> render_serially(std::span<const circle> scene, std::size_t side) {
  std::vector<blend> blends(side * side);
  for (const circle each : scene) {
    const auto [left, right] = span_of(each.shape.x, each.shape.squared_radius, side);
    const auto [top, bottom] = span_of(each.shape.y, each.shape.squared_radius, side);
    for (unsigned y = top; y < bottom; ++y) {
      for (unsigned x = left; x < right; ++x) {
        if (each.shape.covers(area::centre(x), area::centre(y))) blends[y * side + x].add(each);
      }
    }
  }
  std::vector<pixel> picture(blends.size());
  std::ranges::transform(blends, picture.begin(), &blend::finished);
  return picture;
}

std::uint64_t digest(std::span<const pixel> picture) {
  std::uint64_t all = 0;
  for (const pixel each : picture) all = std::rotl(all ^ std::bit_cast<std::uint64_t>(each), 29) * 0x9E3779B97F4A7C15U;
  return all;
}

}  // namespace circles
