#include "common/command.hpp"
#include "common/placement.hpp"
#include "raytrace/tiles.hpp"

int main(int count, char** arguments) {
  using namespace raytrace;
  tiling layout{{1280, 720}};
  std::size_t balls = 1000;
  std::string place = "anywhere", memory = "cached", output = "raytrace.png";

  example::command line("raytrace", "Traces rays among balls of glass and metal, with a task for each tile.");
  line.add_count("--width", layout.lens.width, 1, 8192, "In pixels");
  line.add_count("--height", layout.lens.height, 1, 8192, "In pixels");
  line.add_count("--balls", balls, 1, 1'000'000, "How many are in the scene");
  line.add_choice("--memory", memory, {"cached", "shared"}, "Whether the GPU gets a copy of the scene");
  line.add_place(place);
  line.add_output(output);

  return line.run(count, arguments, [&] {
    tandem::runtime rt;
    auto nodes = rt.alloc<node>(nodes_for(balls), memory == "cached" ? tandem::memory::cached : tandem::memory::shared);
    build_hierarchy(scatter_balls(balls), nodes);

    auto tiled = rt.alloc<example::colour>(layout.tiles() * tile_pixels);
    example::with_policy(place, [&](const auto& where) { submit_tiles(rt, where, layout, nodes, tiled); });
    rt.wait();

    example::write_png(output, layout.in_rows(tiled), layout.lens.width);
    std::printf("Wrote %s\n", output.c_str());
    example::print_placement(rt);
  });
}
