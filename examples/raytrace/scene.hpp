// Balls on a floor, in a bounding volume hierarchy whose links are plain pointers.
#pragma once

#include "raytrace/geometry.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace raytrace {

enum class finish : std::uint8_t { matte, mirror, glass };

struct object {
  ball shape;
  vec tint;
  finish surface;
};

// A walk needs no stack, which leaves that to the rays.
struct alignas(64) node {
  box bounds;
  const node* inside;  // the first child, or null in a leaf
  const node* next;    // where a walk goes on after this subtree, or null
  object leaf;
};

// Three large balls among small ones, the same every time. There is at least one.
std::vector<object> scatter_balls(std::size_t count);

constexpr std::size_t nodes_for(std::size_t objects) { return 2 * objects - 1; }

// Fills nodes_for(objects.size()) nodes. The first is the root.
void build_hierarchy(std::vector<object> objects, std::span<node> nodes);

struct hit {
  double distance;
  const object* what;  // null for nothing
};

// The hierarchy as a task sees it. A GPU may be given a copy, whose links still point into the original.
struct hierarchy {
  const node* root;
  const node* original;

  TANDEM_FN hit nearest(const ray& path, double within) const {
    const vec pace{1 / path.direction.x, 1 / path.direction.y, 1 / path.direction.z};
    hit best{within, nullptr};
    for (const node* link = original; link != nullptr;) {
      const node& here = root[link - original];
      const node *const inside = here.inside, *const next = here.next;
      const bool met = here.bounds.is_met(path.origin, pace, best.distance);
      link = met && inside != nullptr ? inside : next;
      if (!met || inside != nullptr) continue;
      const double distance = here.leaf.shape.distance_along(path);
      if (distance < best.distance) best = {distance, &here.leaf};
    }
    return best;
  }
};

}  // namespace raytrace
