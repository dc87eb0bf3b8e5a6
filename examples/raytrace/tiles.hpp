// A picture as a team task for each tile.
#pragma once

#include "raytrace/light.hpp"

#include <tandem/tandem.hpp>

namespace raytrace {

// A ray for each member of the widest team.
inline constexpr std::size_t tile_width = 8, tile_height = 8, tile_pixels = tile_width * tile_height;

// Pixels lie tile after tile, so that each task views one range.
struct tiling {
  camera lens;

  TANDEM_FN std::size_t columns() const { return (lens.width + tile_width - 1) / tile_width; }
  std::size_t tiles() const { return columns() * ((lens.height + tile_height - 1) / tile_height); }

  std::vector<example::colour> in_rows(std::span<const example::colour> tiled) const {
    std::vector<example::colour> rows;
    for (std::size_t y = 0; y < lens.height; ++y) {
      for (std::size_t x = 0; x < lens.width; ++x) {
        const std::size_t tile = y / tile_height * columns() + x / tile_width;
        rows.push_back(tiled[tile * tile_pixels + y % tile_height * tile_width + x % tile_width]);
      }
    }
    return rows;
  }

  TANDEM_FN ray through(std::size_t tile, std::size_t pixel, std::size_t sample) const {
    return lens.through(tile % columns() * tile_width + pixel % tile_width,
                        tile / columns() * tile_height + pixel / tile_width, sample);
  }
};

struct trace_tile {
  tiling layout;
  std::size_t tile;
  const node* original;

  TANDEM_FN void operator()(tandem::team& team, tandem::in<node> nodes, tandem::out<example::colour> pixels) const {
    const hierarchy world{nodes.data(), original};
    const tandem::slice<vec> light = team.scratch<vec>(pixels.size() * camera::samples);
    team.for_each(light.size(), [&](std::size_t i) {
      light[i] = trace(world, layout.through(tile, i / camera::samples, i % camera::samples));
    });
    team.for_each(pixels.size(), [&](std::size_t i) { pixels[i] = camera::develop(&light[i * camera::samples]); });
  }
};

// Tiles of glass cost far more than tiles of floor. A scattered order spreads them over the whole run.
template <class Policy>
void submit_tiles(tandem::runtime& rt, const Policy& where, tiling layout, const tandem::buffer<node>& nodes,
                  tandem::buffer<example::colour>& tiled) {
  constexpr std::size_t stride = 1'000'003;  // a prime too large to divide the columns or the rows
  for (std::size_t i = 0; i < layout.tiles(); ++i) {
    const std::size_t tile = i * stride % layout.tiles();
    rt.submit(where, trace_tile{layout, tile, nodes.data()}, nodes, tiled.slice(tile * tile_pixels, tile_pixels));
  }
}

}  // namespace raytrace
