// free_list against a model that keeps a flag for every byte.
#include "runtime/free_list.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

using tandem::detail::free_list;

namespace {

constexpr std::size_t arena_bytes = 4096;
constexpr std::uintptr_t arena_begin = 0x10000 + 24;  // aligned for only some requests

struct block {
  std::uintptr_t begin;
  std::size_t bytes;
};

class byte_model {
 public:
  void mark(block range, bool free) {
    flags_.replace(range.begin - arena_begin, range.bytes, range.bytes, free ? '.' : '#');
  }

  std::vector<block> holes() const {
    std::vector<block> found;
    for (std::size_t at = 0; (at = flags_.find('.', at)) != std::string::npos; at += found.back().bytes) {
      found.push_back({arena_begin + at, std::min(flags_.find('#', at), arena_bytes) - at});
    }
    return found;
  }

 private:
  std::string flags_ = std::string(arena_bytes, '.');
};

// The size of the smallest hole that satisfies `wanted`, or 0.
template <class Wanted>
std::size_t smallest(const std::vector<block>& holes, Wanted wanted) {
  std::size_t least = 0;
  for (const block& hole : holes) {
    if (wanted(hole) && (least == 0 || hole.bytes < least)) least = hole.bytes;
  }
  return least;
}

// A request may pass over holes that fit it only by the luck of their alignment, but over no others.
void check_answer(const std::vector<block>& holes, std::size_t bytes, std::size_t alignment,
                  std::optional<std::uintptr_t> start) {
  const std::size_t sure_to_fit = alignment == 1 ? bytes : bytes + alignment;
  const std::size_t best = smallest(holes, [&](block hole) { return hole.bytes >= sure_to_fit; });
  if (!start) {
    REQUIRE(best == 0);
    return;
  }
  const std::size_t used =
      smallest(holes, [&](block hole) { return hole.begin <= *start && *start + bytes <= hole.begin + hole.bytes; });
  REQUIRE(*start % alignment == 0);
  REQUIRE(used != 0);
  if (best != 0) REQUIRE(used <= best);
}

}  // namespace

TEST_CASE("a free_list hands out free, aligned bytes from the best hole, and merges what comes back") {
  for (unsigned seed = 0; seed < 50; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    free_list list;
    byte_model model;
    std::vector<block> taken;
    list.give(arena_begin, arena_bytes);

    for (int step = 0; step < 2000; ++step) {
      if (!taken.empty() && random() % 5 < 2) {
        std::swap(taken[random() % taken.size()], taken.back());
        list.give(taken.back().begin, taken.back().bytes);
        model.mark(taken.back(), true);
        taken.pop_back();
        continue;
      }
      const std::size_t bytes = 1 + random() % 150;
      const std::size_t alignment = std::size_t{1} << random() % 8;
      const std::optional<std::uintptr_t> start = list.take(bytes, alignment);
      check_answer(model.holes(), bytes, alignment, start);
      if (start) model.mark(taken.emplace_back(block{*start, bytes}), false);
    }

    for (const block& each : taken) list.give(each.begin, each.bytes);
    CHECK(list.take(arena_bytes, 1) == arena_begin);
    CHECK_FALSE(list.take(1, 1));
  }
}

TEST_CASE("a free_list does not merge across a gap") {
  free_list list;
  list.give(1000, 100);
  list.give(1101, 100);
  CHECK_FALSE(list.take(101, 1));
  list.give(1100, 1);
  CHECK(list.take(201, 1) == 1000);
}
