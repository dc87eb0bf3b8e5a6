#include "raytrace/scene.hpp"

#include <algorithm>
#include <random>

namespace raytrace {
namespace {

box bounds_of(std::span<const object> objects) {
  box all{{never, never, never}, {-never, -never, -never}};
  for (const object& each : objects) {
    const vec reach = each.shape.radius * vec{1, 1, 1};
    all = {lesser(all.low, each.shape.centre - reach), greater(all.high, each.shape.centre + reach)};
  }
  return all;
}

// Halves the objects across their longest extent. A subtree's nodes follow its root.
void build(std::span<object> objects, node* root, const node* next) {
  *root = {bounds_of(objects), nullptr, next, objects.front()};
  if (objects.size() == 1) return;

  const vec extent = root->bounds.high - root->bounds.low;
  double vec::* axis = extent.x > extent.z ? &vec::x : &vec::z;
  if (extent.y > extent.*axis) axis = &vec::y;
  const std::size_t half = objects.size() / 2;
  std::nth_element(objects.begin(), objects.begin() + static_cast<std::ptrdiff_t>(half), objects.end(),
                   [axis](const object& a, const object& b) { return a.shape.centre.*axis < b.shape.centre.*axis; });

  node* const left = root + 1;
  node* const right = left + nodes_for(half);
  root->inside = left;
  build(objects.first(half), left, right);
  build(objects.subspan(half), right, next);
}

}  // namespace

std::vector<object> scatter_balls(std::size_t count) {
  std::vector<object> all{{{{0, 1.2, 0}, 1.2}, {1, 1, 1}, finish::glass},
                          {{{-2.7, 1.2, 1.5}, 1.2}, {0.9, 0.9, 0.95}, finish::mirror},
                          {{{2.7, 1.2, 1.5}, 1.2}, {0.95, 0.7, 0.35}, finish::mirror}};
  std::mt19937 engine;
  const auto random = [&engine] { return static_cast<double>(engine()) / 0x1p32; };
  // A sunflower's spiral keeps them apart.
  constexpr double golden_angle = 2.399963229728653, clearing = 4.2;
  while (all.size() < count) {
    const auto turn = static_cast<double>(all.size());
    const double distance = std::sqrt(clearing * clearing + 0.3 * turn), radius = 0.15 + 0.2 * random();
    const vec centre{distance * std::cos(golden_angle * turn), radius, distance * std::sin(golden_angle * turn)};
    const vec tint{random(), random(), random()};
    const auto surface = static_cast<finish>(engine() % 3);
    all.push_back({{centre, radius}, surface == finish::matte ? tint * tint : 0.5 * (tint + vec{1, 1, 1}), surface});
  }
  all.resize(count);
  return all;
}

void build_hierarchy(std::vector<object> objects, std::span<node> nodes) { build(objects, nodes.data(), nullptr); }

}  // namespace raytrace
