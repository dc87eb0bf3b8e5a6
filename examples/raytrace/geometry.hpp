#pragma once

#include <tandem/config.hpp>

#include <cmath>

namespace raytrace {

// A point, a direction or a colour.
struct vec {
  double x, y, z;
};

TANDEM_FN inline vec operator+(vec a, vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
TANDEM_FN inline vec operator-(vec a, vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
TANDEM_FN inline vec operator*(vec a, vec b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
TANDEM_FN inline vec operator*(double k, vec a) { return {k * a.x, k * a.y, k * a.z}; }
TANDEM_FN inline double dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
TANDEM_FN inline vec unit(vec a) { return 1 / std::sqrt(dot(a, a)) * a; }

// Unlike std::fmin and std::fmax, each of these is one instruction on a core.
TANDEM_FN inline double lesser(double a, double b) { return a < b ? a : b; }
TANDEM_FN inline double greater(double a, double b) { return a > b ? a : b; }
TANDEM_FN inline vec lesser(vec a, vec b) { return {lesser(a.x, b.x), lesser(a.y, b.y), lesser(a.z, b.z)}; }
TANDEM_FN inline vec greater(vec a, vec b) { return {greater(a.x, b.x), greater(a.y, b.y), greater(a.z, b.z)}; }

struct ray {
  vec origin, direction;  // of length 1

  TANDEM_FN vec at(double distance) const { return origin + distance * direction; }
};

inline constexpr double never = 1e30;
// Keeps a ray from meeting the surface that it leaves.
inline constexpr double least_distance = 1e-6;

struct box {
  vec low, high;

  // `pace` is 1 / direction.
  TANDEM_FN bool is_met(vec origin, vec pace, double within) const {
    const vec to_low = (low - origin) * pace, to_high = (high - origin) * pace;
    const vec enters = lesser(to_low, to_high), leaves = greater(to_low, to_high);
    return greater(greater(enters.x, enters.y), greater(enters.z, 0)) <=
           lesser(lesser(leaves.x, leaves.y), lesser(leaves.z, within));
  }
};

struct ball {
  vec centre;
  double radius;

  TANDEM_FN double distance_along(const ray& path) const {
    const vec to_centre = centre - path.origin;
    const double middle = dot(to_centre, path.direction);
    const double squared = radius * radius - dot(to_centre, to_centre) + middle * middle;
    if (squared < 0) return never;
    const double half = std::sqrt(squared);
    if (middle - half > least_distance) return middle - half;
    return middle + half > least_distance ? middle + half : never;
  }
};

}  // namespace raytrace
