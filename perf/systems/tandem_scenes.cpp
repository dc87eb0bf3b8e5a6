#include "circles/renderer.hpp"
#include "harness/sampling.hpp"
#include "raytrace/tiles.hpp"
#include "systems/tandem_gpu.hpp"
#include "workloads/scenes.hpp"

#include <algorithm>

namespace bench {
namespace {

// Waiting for the scene drops the GPU's copy, so every frame sends it again.
figures quadtree(const setting& given) {
  const auto rt = start_gpu(given);
  const circles_frame frame(given);
  tandem::arena tree(*rt, circles::quadtree_bytes(frame.scene, frame.side), tandem::memory::device);
  auto scene = rt->alloc<circles::circle>(frame.scene.size(), tandem::memory::cached);
  tandem_array<circles::pixel> picture(*rt, std::size_t{frame.side} * frame.side);
  std::ranges::copy(frame.scene, scene.begin());
  const auto render = [&] {
    tree.clear();
    tandem::spawn(*rt, tandem::on_gpu, circles::render{frame.side, tree.ref()}, scene,
                  picture.slice(0, picture.host().size()));
    picture.download();
    rt->wait(scene);
  };
  return frame.time(given, picture.host(), render, [&] { picture.upload(); });
}

figures tiles(const setting& given) {
  const auto rt = start_gpu(given);
  const traced_frame frame(given);
  const raytrace::tiling layout{frame.lens};
  auto nodes = rt->alloc<raytrace::node>(raytrace::nodes_for(frame.objects.size()), tandem::memory::cached);
  raytrace::build_hierarchy(frame.objects, nodes);
  auto tiled = rt->alloc<example::colour>(layout.tiles() * raytrace::tile_pixels);

  const auto placed = [&](const auto& where) {
    return [&] {
      std::ranges::fill(tiled, example::colour{});
      const double seconds = seconds_of([&] {
        raytrace::submit_tiles(*rt, where, layout, nodes, tiled);
        rt->wait();
      });
      frame.check(layout.in_rows(tiled));
      return seconds * milli;
    };
  };
  double gpu_share = 0;
  const auto shared_out = [&] {
    const std::uint64_t before = rt->stats().gpu_tasks;
    const double took = placed(tandem::anywhere)();
    gpu_share = static_cast<double>(rt->stats().gpu_tasks - before) / static_cast<double>(layout.tiles());
    return took;
  };

  const auto turns =
      take_turns(given, {shared_out, placed(tandem::on_gpu)}, {.warm_ups = 4, .least = 11, .seconds = 1});
  figure either = samples(turns[0]).median();
  either.details["gpu_share"] = gpu_share;
  return {either, of_rival("all-gpu", samples(turns[1]).median()),
          of_rival("all-cpu", sample(given, placed(tandem::on_cpu)).median())};
}

const enrolment rows("tandem", {{"circles", quadtree}, {"raytrace", tiles}});

}  // namespace
}  // namespace bench
