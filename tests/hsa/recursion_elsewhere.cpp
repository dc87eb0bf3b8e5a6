#include "recursion.hpp"

TANDEM_FN unsigned descend_elsewhere(unsigned seed, unsigned depth) {
  return depth == 0 ? seed : mix(descend_here(seed, depth - 1), seed + depth);
}
