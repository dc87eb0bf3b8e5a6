#include "circles/renderer.hpp"
#include "common/command.hpp"
#include "common/placement.hpp"

#include <algorithm>

int main(int count, char** arguments) {
  using namespace circles;
  std::size_t circle_count = 100'000, side = 800, frames = 1;
  std::string name = "random", place = "anywhere", output = "circles.png";

  example::command line("circles",
                        "Blends translucent circles through a quadtree that spawned tasks build each frame.");
  line.add_choice("--scene", name, {"random", "cluster", "rgb"}, "Spread evenly, crowded in one spot, or just three");
  line.add_count("--circles", circle_count, 0, 1'000'000, "How many are in the scene");
  line.add_count("--size", side, 1, largest_side, "The picture's width and height");
  line.add_count("--frames", frames, 1, 100'000, "How many to render; the last is written");
  line.add_place(place);
  line.add_output(output);

  return line.run(count, arguments, [&] {
    const std::vector<circle> first = make_scene(name, circle_count, side);
    const std::size_t bytes = quadtree_bytes(first, side);

    tandem::runtime rt;
    const tandem::memory kind = place == "gpu" ? tandem::memory::device : tandem::memory::shared;
    tandem::arena tree(rt, bytes, kind);
    auto scene = rt.alloc<circle>(first.size(), tandem::memory::cached);
    auto canvas = rt.alloc<pixel>(side * side, kind), picture = rt.alloc<pixel>(side * side);
    example::progress meter(frames * picture.size());

    for (std::size_t frame = 0; frame < frames; ++frame) {
      rt.wait(scene);
      std::ranges::copy(make_scene(name, circle_count, side, frame), scene.begin());
      tree.clear();
      example::with_policy(place, [&](const auto& where) {
        tandem::spawn(rt, where.named("circles"), render{static_cast<unsigned>(side), tree.ref(), &meter}, scene,
                      canvas)
            .get();
      });
    }

    rt.copy(canvas, picture).get();
    std::vector<example::colour> colours(picture.size());
    std::ranges::transform(picture, colours.begin(), &pixel::colour);
    example::write_png(output, colours, side);
    std::printf("Wrote %s\n", output.c_str());
    example::print_placement(rt);
    std::printf("Digest of every pixel's colour and order: %016" PRIx64 "\n", digest(picture));
  });
}
