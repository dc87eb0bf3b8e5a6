// range_set against a model that keeps a flag for every byte.
#include "scheduler/deps/range_set.hpp"

#include <doctest/doctest.h>

#include <random>
#include <string>

using tandem::detail::byte_range;
using tandem::detail::range_set;

TEST_CASE("a range_set holds the bytes that were added and not removed, as ranges that do not touch") {
  constexpr std::size_t bytes = 48;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto any_range = [&] {
    const std::uintptr_t begin = random() % bytes;
    return byte_range{begin, std::min(bytes, begin + random() % 12)};
  };
  range_set set;
  std::string model(bytes, '.');
  for (int step = 0; step < 5000; ++step) {
    const byte_range changed = any_range();
    const bool adds = random() % 2 == 0;
    adds ? set.add(changed) : set.remove(changed);
    std::fill(&model[changed.begin], &model[changed.end], adds ? '#' : '.');

    std::string listed(bytes, '.');
    set.for_each([&](byte_range each) {
      REQUIRE(each.begin < each.end);
      REQUIRE((each.begin == 0 || listed[each.begin - 1] == '.'));
      std::fill(&listed[each.begin], &listed[each.end], '#');
    });
    REQUIRE(listed == model);
    const byte_range asked = any_range();
    REQUIRE(set.bytes_within(asked) == std::count(&model[asked.begin], &model[asked.end], '#'));
    if (asked.begin != asked.end) REQUIRE(set.covers(asked) == (set.bytes_within(asked) == asked.end - asked.begin));
  }
}
