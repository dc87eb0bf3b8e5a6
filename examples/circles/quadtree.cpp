#include "circles/quadtree.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <string>

namespace circles {

std::size_t quadtree_bytes(std::span<const circle> scene, std::size_t side) {
  constexpr std::size_t megabyte = 1 << 20, limit = 1024 * megabyte;
  // An index, and its share of a run's header and padding; a node, with the run that it rounds up to.
  constexpr double entry_bytes = sizeof(std::uint32_t) + 32.0 / run_length, node_bytes = sizeof(node) + 48;

  // Each of a node's four children takes room for all its circles.
  double bytes = megabyte;
  for (std::size_t divided = std::bit_ceil(side); divided > smallest_node; divided /= 2) {
    const double across = std::ceil(static_cast<double>(side) / static_cast<double>(divided));
    bytes += 4 * across * across * node_bytes;
    for (const circle& each : scene) {
      const double diameter = 2.0 * std::sqrt(each.shape.squared_radius);
      const double touched = std::min(across, std::ceil(diameter / static_cast<double>(divided)) + 1);
      bytes += 4 * touched * touched * entry_bytes;
    }
  }
  const auto needed = static_cast<std::size_t>(bytes);
  if (needed > limit) {
    throw std::runtime_error("the quadtree could take " + std::to_string(needed / megabyte) +
                             " MiB, and the limit is " + std::to_string(limit / megabyte) +
                             "; ask for fewer circles or a smaller size");
  }
  return needed;
}

}  // namespace circles
