// A square of the picture, and the circles that touch it.
#pragma once

#include "circles/scene.hpp"

#include <tandem/view.hpp>

namespace circles {

inline constexpr unsigned smallest_node = 16;  // pixels across
inline constexpr unsigned few_circles = 32;    // not worth dividing further
inline constexpr unsigned run_length = 128;    // circles that one task sifts

// Indices into the scene, rising. A node's circles are in several runs so that tasks can write them side by side.
using run = tandem::slice<std::uint32_t>;

TANDEM_FN constexpr unsigned runs_for(unsigned circles) { return (circles + run_length - 1) / run_length; }

struct node {
  const node* parent;  // null at the root, which has the whole scene and stores no runs
  unsigned x, y, side;
  unsigned run_count;
  run* runs;

  TANDEM_FN bool is_leaf(unsigned circles) const { return side <= smallest_node || circles <= few_circles; }

  TANDEM_FN unsigned length_of(unsigned which, tandem::in<circle> scene) const {
    if (parent != nullptr) return static_cast<unsigned>(runs[which].size());
    const unsigned left = static_cast<unsigned>(scene.size()) - which * run_length;
    return left < run_length ? left : run_length;
  }

  // Calls fn(index, circle) for a run. Fetching several at once keeps a GPU's thread from waiting for each,
  // and the last fetch is filled up with circles that cover nothing.
  template <class Fn>
  TANDEM_FN void visit(unsigned which, tandem::in<circle> scene, Fn fn) const {
    constexpr unsigned at_once = 8;
    const unsigned length = length_of(which, scene);
    const std::uint32_t* const stored = parent != nullptr ? runs[which].data() : nullptr;
    for (unsigned first = 0; first < length; first += at_once) {
      std::uint32_t indices[at_once];
      circle fetched[at_once];
      for (unsigned i = 0; i < at_once; ++i) {
        const unsigned at = first + i < length ? first + i : first;
        indices[i] = stored != nullptr ? stored[at] : which * run_length + at;
      }
      for (unsigned i = 0; i < at_once; ++i) fetched[i] = scene[indices[i]];
      for (unsigned i = 0; i < at_once; ++i) {
        if (first + i >= length) fetched[i].shape.squared_radius = -1;
        fn(indices[i], fetched[i]);
      }
    }
  }
};

// Enough for the quadtree of these circles, wherever they move. Throws if that is more than the limit.
std::size_t quadtree_bytes(std::span<const circle> scene, std::size_t side);

}  // namespace circles
