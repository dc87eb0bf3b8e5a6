// Integer work whose result is the same on every processor.
#pragma once

#include "workloads/small_gpu_tasks.hpp"

namespace bench {

TANDEM_FN inline word scramble(word x) {
  x ^= x << 13U;
  x ^= x >> 17U;
  return x ^ (x << 5U);
}

// Each round needs the last one's result, so the time follows their number.
TANDEM_FN inline word churn(word x, word rounds) {
  for (word round = 0; round < rounds; ++round) x = scramble(x) + round;
  return x;
}

// As much as a GPU thread loads at once.
struct alignas(16) four_words {
  word a, b, c, d;
};

TANDEM_FN inline four_words sample_data(std::size_t index) { return {scramble(word(index)), word(index), 1, 2}; }
TANDEM_FN inline word total(four_words words) { return words.a + words.b + words.c + words.d; }

}  // namespace bench
