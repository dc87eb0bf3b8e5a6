// Unbalanced Tree Search (Olivier et al., LCPC 2006): counts a tree whose shape is known only by walking it.
#pragma once

#include "uts/sha1.hpp"

#include <tandem/spawn.hpp>

namespace uts {

using count = std::uint64_t;

// The root has `root_children`. Any other node has `children` with that probability, and otherwise none.
struct binomial_tree {
  std::uint32_t root_children;
  double probability;
  std::uint32_t children;
  std::uint32_t seed;
};

struct visit {
  double probability;
  std::uint32_t children;

  TANDEM_FN tandem::outcome<count> operator()(tandem::spawner<tandem::loop<visit>, tandem::sum<count>>& spawn,
                                              std::size_t i, digest parent) const {
    const digest node = sha1(parent.a, parent.b, parent.c, parent.d, parent.e, static_cast<std::uint32_t>(i));
    if ((node.e & 0x7fffffff) / 0x1p31 >= probability) return 1;
    spawn.for_each(children, *this, node);
    return spawn.then(tandem::sum<count>{1});
  }
};

struct count_nodes {
  TANDEM_FN tandem::outcome<count> operator()(tandem::spawner<tandem::loop<visit>, tandem::sum<count>>& spawn,
                                              binomial_tree tree) const {
    spawn.for_each(tree.root_children, visit{tree.probability, tree.children}, sha1(0U, 0U, 0U, 0U, tree.seed));
    return spawn.then(tandem::sum<count>{1});
  }
};

}  // namespace uts
