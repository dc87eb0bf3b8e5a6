// What the placement row's tasks compute, and how much of it takes a core a given time.
#pragma once

#include "workloads/arithmetic.hpp"

namespace bench::placement {

using quad = four_words;

// Arithmetic that a core can vectorise.
TANDEM_FN inline word hash(word x) { return scramble(scramble(scramble(x) + x) + x); }

// Neither side can foresee these branches, and walks from different seeds take different ones.
TANDEM_FN inline word walk(word seed, word steps) {
  word path = hash(seed + 1) | 1U;
  word value = seed;
  for (word step = 0; step < steps; ++step) {
    path = scramble(path);
    if ((path & 1U) != 0) {
      for (word bits = path >> 29U; bits != 0; bits >>= 1U) value = 5 * value + bits;
    } else if ((path & 2U) != 0) {
      value += path / ((value >> 20U) | 1U);
    } else {
      value = scramble(value) + step;
    }
  }
  return value;
}

// A task either walks on one thread, or hashes and streams as a team.
struct load {
  word hashes = 0;
  word quads = 0;
  word steps = 0;
};

// The shares of a task's time on a core.
struct recipe {
  double hashing = 0;
  double streaming = 0;
  double walking = 0;
};

load load_for(const setting& given, recipe shares, double seconds);

// What a task must come to, by plain loops.
word result_of(load amount, word seed, std::span<const quad> data);

}  // namespace bench::placement
