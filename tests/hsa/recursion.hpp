#pragma once

#include <tandem/config.hpp>

// These call each other, from two files. Each returns scramble(seed, depth).
TANDEM_FN unsigned descend_here(unsigned seed, unsigned depth);
TANDEM_FN unsigned descend_elsewhere(unsigned seed, unsigned depth);

// What a level makes of the result below it. The compiler cannot turn a recursion through this into a loop.
TANDEM_FN inline unsigned mix(unsigned below, unsigned own) { return (below ^ (below >> 7)) * 31 + own; }

inline unsigned scramble(unsigned seed, unsigned depth) {
  unsigned result = seed;
  for (unsigned level = 1; level <= depth; ++level) result = mix(result, seed + level);
  return result;
}
