// One frame as a tree of spawned tasks. A node sifts its parent's circles, and then either divides in four or shades
// its pixels, so one part of the picture is finished while another is still being divided.
#pragma once

#include "circles/quadtree.hpp"
#include "common/progress.hpp"

#include <tandem/arena.hpp>
#include <tandem/spawn.hpp>

namespace circles {

struct frame {
  tandem::in<circle> scene;
  tandem::out<pixel> picture;
  unsigned side;
  tandem::arena_ref memory;
  example::progress* pixels_begun;  // may be null

  TANDEM_FN unsigned visible(unsigned from, unsigned length) const {
    return length < side - from ? length : side - from;
  }
};

// Makes one of a node's runs from its share of the parent's, and returns its length.
struct sift {
  TANDEM_FN unsigned operator()(std::size_t which, const frame* job, const node* place) const {
    const tandem::in<circle> scene = job->scene;
    const node parent = *place->parent;
    const auto first = static_cast<unsigned>(which * parent.run_count / place->run_count);
    const auto end = static_cast<unsigned>((which + 1) * parent.run_count / place->run_count);
    unsigned room = 0, kept = 0;
    for (unsigned from = first; from < end; ++from) room += parent.length_of(from, scene);

    const run mine = job->memory.array<std::uint32_t>(room);
    const area bounds = area::square(place->x, place->y, place->side);
    for (unsigned from = first; from < end; ++from) {
      parent.visit(from, scene, [&](std::uint32_t index, const circle& each) {
        if (bounds.touches(each.shape)) mine[kept++] = index;
      });
    }
    place->runs[which] = {mine.data(), kept};
    return kept;
  }
};

// Blends a leaf's circles into a column of its pixels.
struct shade {
  static constexpr unsigned column = 8;  // on an H200, a tenth quicker than 4

  TANDEM_FN void operator()(std::size_t which, const frame* job, const node* place) const {
    const node leaf = *place;
    const auto i = static_cast<unsigned>(which);
    const unsigned x = leaf.x + i % leaf.side, y = leaf.y + i / leaf.side * column;
    if (x >= job->side || y >= job->side) return;

    blend pixels[column];
    for (unsigned from = 0; from < leaf.run_count; ++from) {
      leaf.visit(from, job->scene, [&](std::uint32_t, const circle& each) {
        for (unsigned k = 0; k < column; ++k) {
          if (each.shape.covers(area::centre(x), area::centre(y + k))) pixels[k].add(each);
        }
      });
    }
    const frame done = *job;
    for (unsigned k = 0; k < column; ++k) {
      if (y + k < done.side) done.picture[(y + k) * done.side + x] = pixels[k].finished();
    }
  }
};

struct report {
  static constexpr bool host_only = true;

  void operator()(example::progress* meter, unsigned pixels) const { meter->add(pixels); }
};

struct grow;

// What becomes of a node once its circles are known.
struct divide {
  using spawner = tandem::spawner<grow, tandem::loop<shade>, report>;

  TANDEM_FN void operator()(spawner& spawn, tandem::results<unsigned> sifted, const frame* job,
                            const node* place) const {
    decide(spawn, job, place, sifted[0]);
  }
  TANDEM_FN static void decide(spawner&, const frame*, const node*, unsigned circles);
};

struct grow {
  TANDEM_FN void operator()(tandem::spawner<tandem::loop<sift>, divide>& spawn, const frame* job, node quarter) const {
    quarter.runs = job->memory.array<run>(quarter.run_count).data();
    const node* const place = job->memory.make<node>(quarter);
    spawn.for_each(quarter.run_count, sift{}, job, place);
    spawn.then(divide{}, job, place);
  }
};

TANDEM_FN inline void divide::decide(spawner& spawn, const frame* job, const node* place, unsigned circles) {
  const auto [parent, x, y, side, run_count, runs] = *place;
  if (place->is_leaf(circles)) {
    spawn.for_each(side * side / shade::column, shade{}, job, place);
    if (job->pixels_begun != nullptr) spawn(report{}, job->pixels_begun, job->visible(x, side) * job->visible(y, side));
    return;
  }
  for (unsigned i = 0; i < 4; ++i) {
    const node quarter{place, x + i % 2 * side / 2, y + i / 2 * side / 2, side / 2, runs_for(circles), nullptr};
    if (quarter.x < job->side && quarter.y < job->side) spawn(grow{}, job, quarter);
  }
}

// The root. `memory` must have quadtree_bytes() free.
struct render {
  unsigned side;
  tandem::arena_ref memory;
  example::progress* pixels_begun = nullptr;

  TANDEM_FN void operator()(divide::spawner& spawn, tandem::in<circle> scene, tandem::out<pixel> picture) const {
    const auto circles = static_cast<unsigned>(scene.size());
    unsigned span = smallest_node;
    while (span < side) span *= 2;
    divide::decide(spawn, memory.make<frame>(scene, picture, side, memory, pixels_begun),
                   memory.make<node>(nullptr, 0U, 0U, span, runs_for(circles), nullptr), circles);
  }
};

}  // namespace circles
