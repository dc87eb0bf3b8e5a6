#include "workloads/scenes.hpp"

#include "harness/sampling.hpp"

#include <algorithm>

namespace bench {
namespace {

constexpr std::size_t checked_stride = 13;  // prime, and so it meets every tile

}  // namespace

circles_frame::circles_frame(const setting& given)
    : side(static_cast<unsigned>(given.size(800, 100))),
      scene(circles::make_scene("random", given.size(100'000, 2000), side)) {}

figures circles_frame::time(const setting& given, std::span<circles::pixel> picture,
                            const std::function<void()>& render, const std::function<void()>& upload) const {
  const std::vector<circles::pixel> expected = circles::render_serially(scene, side);
  const auto run = [&] {
    std::ranges::fill(picture, circles::pixel{{1, 2, 3}, 4});
    upload();
    const double seconds = seconds_of(render);
    expect(std::ranges::equal(picture, expected), "a pixel's colour or order differs from the serial renderer's");
    return seconds * milli;
  };
  return {sample(given, run, {.warm_ups = 5, .least = 11}).median()};
}

traced_frame::traced_frame(const setting& given)
    : lens{given.size(1280, 64), given.size(720, 36)}, objects(raytrace::scatter_balls(given.size(1000, 100))) {
  std::vector<raytrace::node> nodes(raytrace::nodes_for(objects.size()));
  raytrace::build_hierarchy(objects, nodes);
  for (std::size_t i = 0; i < lens.width * lens.height; i += checked_stride) {
    expected_.push_back(lens.pixel(raytrace::hierarchy{nodes.data(), nodes.data()}, i % lens.width, i / lens.width));
  }
}

// A GPU fuses products into sums, which may move a value across a level, or a grazing ray off its ball.
void traced_frame::check(std::span<const example::colour> picture) const {
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    const example::colour found = picture[i * checked_stride], wanted = expected_[i];
    wrong +=
        std::abs(found.red - wanted.red) + std::abs(found.green - wanted.green) + std::abs(found.blue - wanted.blue) >
        1;
  }
  if (wrong <= expected_.size() / 10'000) return;
  throw std::runtime_error(std::to_string(wrong) + " of the pixels checked differ from what a core traces");
}

}  // namespace bench
