// Translucent circles, blended in order onto a square picture that starts black.
#pragma once

#include "common/png.hpp"

#include <tandem/config.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace circles {

// Lengths are whole quarters of a pixel and radii are under 1,024 pixels, so floats decide coverage exactly,
// whether or not a compiler fuses their products.
inline constexpr std::size_t largest_side = 3200;

struct alignas(16) disc {
  float x, y, squared_radius;
  std::uint32_t mark;  // differs for each circle of a scene

  TANDEM_FN bool reaches(float across, float down) const { return down * down <= squared_radius - across * across; }
  TANDEM_FN bool covers(float at_x, float at_y) const { return reaches(at_x - x, at_y - y); }
};

struct alignas(16) ink {
  float red, green, blue;
};

struct circle {
  disc shape;
  ink colour;
};

// The centres of a rectangle of pixels.
struct area {
  float left, top, right, bottom;

  TANDEM_FN static float centre(unsigned pixel) { return static_cast<float>(pixel) + 0.5F; }

  TANDEM_FN static area square(unsigned x, unsigned y, unsigned side) {
    return {centre(x), centre(y), centre(x + side - 1), centre(y + side - 1)};
  }

  TANDEM_FN bool touches(const disc& shape) const {
    return shape.covers(nearest(shape.x, left, right), nearest(shape.y, top, bottom));
  }

  TANDEM_FN static float nearest(float to, float low, float high) { return to < low ? low : to > high ? high : to; }
};

struct alignas(8) pixel {
  example::colour colour;
  std::uint32_t order;  // a hash of all the circles that cover it, in order; only the last few show in the colour

  bool operator==(const pixel&) const = default;
};

// A pixel on its way. It holds twice the colour, which makes each mean one instruction.
struct blend {
  float red = 0, green = 0, blue = 0;
  std::uint32_t order = 0;

  TANDEM_FN void add(const circle& over) {
    red = 0.5F * red + over.colour.red;
    green = 0.5F * green + over.colour.green;
    blue = 0.5F * blue + over.colour.blue;
    order = order * 16777619U + over.shape.mark;  // FNV's prime
  }

  TANDEM_FN pixel finished() const { return {{level(red), level(green), level(blue)}, order}; }
  TANDEM_FN static std::uint8_t level(float twice) { return static_cast<std::uint8_t>(127.5F * twice); }
};

// "random" is Terracuda's large scene, "rgb" has three large circles, and "cluster" is dense only in one spot.
// From frame to frame the circles drift.
std::vector<circle> make_scene(std::string_view name, std::size_t count, std::size_t side, std::size_t frame = 0);

// One circle after another, with no tasks and no tree.
std::vector<pixel> render_serially(std::span<const circle> scene, std::size_t side);

// Of every pixel's colour and order.
std::uint64_t digest(std::span<const pixel> picture);

}  // namespace circles
