// Whitted's recursive ray tracing: a mirror sends a ray on, and glass splits it in two.
#pragma once

#include "common/png.hpp"
#include "raytrace/scene.hpp"

namespace raytrace {

// Each bounce is a frame on the GPU's stack, and this many fit in the default options::gpu_stack.
inline constexpr int most_bounces = 6;
inline constexpr double least_weight = 1.0 / 256;  // a ray that counts for less in its pixel bounces no further
inline constexpr double glass_index = 1.5;

TANDEM_FN inline vec sky(vec direction) { return vec{0.9, 0.93, 1} - greater(direction.y, 0) * vec{1.1, 0.8, 0.2}; }

// `World` has nearest(ray, within), as a hierarchy does.
template <class World>
TANDEM_FN vec sunlit(const World& world, vec point, vec normal, vec tint) {
  const vec sun = unit({-2, 3, -1.5});
  const double facing = dot(normal, sun);
  const bool lit = facing > 0 && world.nearest({point, sun}, never).what == nullptr;
  return (lit ? 0.25 + 0.8 * facing : 0.25) * tint;
}

// The light that comes back along a ray.
template <class World>
TANDEM_FN vec trace(const World& world, ray path, int bounces = most_bounces, double weight = 1) {
  const double to_floor = path.direction.y < 0 ? -path.origin.y / path.direction.y : never;
  const hit found = world.nearest(path, to_floor);
  if (found.distance >= never) return greater(sky(path.direction), {0.1, 0.2, 0.6});
  const vec point = path.at(found.distance);
  if (found.what == nullptr) {
    const double squares = 0.5 * (std::floor(point.x) + std::floor(point.z));
    const double contrast = 0.25 / (1 + 0.002 * dot(point, point));  // distant squares would shimmer
    return sunlit(world, point, {0, 1, 0},
                  (0.6 + (squares == std::floor(squares) ? contrast : -contrast)) * vec{1, 1, 1});
  }

  const object& met = *found.what;
  const vec outward = unit(point - met.shape.centre);
  if (met.surface == finish::matte || bounces == 0 || weight < least_weight) {
    return sunlit(world, point, outward, met.tint);
  }

  const bool entering = dot(path.direction, outward) < 0;
  const vec normal = entering ? outward : -1 * outward;
  const double cosine = -dot(path.direction, normal);
  const ray reflected{point, path.direction + 2 * cosine * normal};

  // Snell's law, and Schlick's approximation of the share that is reflected.
  const double ratio = entering ? 1 / glass_index : glass_index;
  const double bent_squared = 1 - ratio * ratio * (1 - cosine * cosine);
  if (met.surface == finish::mirror || bent_squared < 0) return met.tint * trace(world, reflected, bounces - 1, weight);
  const double bent = std::sqrt(bent_squared);
  const ray refracted{point, ratio * path.direction + (ratio * cosine - bent) * normal};
  const double grazing = 1 - (entering ? cosine : bent);
  const double share = 0.04 + 0.96 * grazing * grazing * grazing * grazing * grazing;
  return share * trace(world, reflected, bounces - 1, weight * share) +
         (1 - share) * met.tint * trace(world, refracted, bounces - 1, weight * (1 - share));
}

struct camera {
  static constexpr std::size_t samples = 4;  // of a pixel, one in each quarter

  std::size_t width, height;

  TANDEM_FN ray through(std::size_t x, std::size_t y, std::size_t sample) const {
    const vec eye{0.3183099, 3.6055513, -9.486833};  // round numbers would put rays exactly on the edges of squares
    const vec ahead{0, -0.28, 0.96}, up{0, 0.96, 0.28}, right{1, 0, 0};
    const auto across = static_cast<double>(width), down = static_cast<double>(height);
    const double from_left = static_cast<double>(x) + (sample % 2 == 0 ? 0.25 : 0.75);
    const double from_top = static_cast<double>(y) + (sample < 2 ? 0.25 : 0.75);
    return {eye, unit(ahead + (from_left / across - 0.5) * right + (down / 2 - from_top) / across * up)};
  }

  TANDEM_FN static example::colour develop(const vec* light) {
    const vec mean = 0.25 * (light[0] + light[1] + light[2] + light[3]);
    return {level(mean.x), level(mean.y), level(mean.z)};
  }

  TANDEM_FN static std::uint8_t level(double light) {
    return static_cast<std::uint8_t>(255.9 * std::sqrt(lesser(light, 1)));
  }

  // One pixel on one core, with no tasks.
  template <class World>
  example::colour pixel(const World& world, std::size_t x, std::size_t y) const {
    vec light[samples];
    for (std::size_t i = 0; i < samples; ++i) light[i] = trace(world, through(x, y, i));
    return develop(light);
  }
};

}  // namespace raytrace
