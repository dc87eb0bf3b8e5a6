#include "workloads/placement_work.hpp"

#include <cmath>

namespace bench::placement {
namespace {

double seconds_for_each(const setting& given, word count, load amount, std::span<const quad> data) {
  volatile word kept = 0;
  const auto run = [&] { return seconds_each(count, [&] { kept = result_of(amount, kept, data); }); };
  return sample(given, run, {.least = 5, .most = 5}).least().value;
}

// Seconds for one hash, one quad from beyond the core's own caches, and one step.
recipe time_units(const setting& given) {
  const auto count = static_cast<word>(given.size(std::size_t{1} << 22U, 1U << 14U));
  std::vector<quad> data(count);
  return {seconds_for_each(given, count / 4, {.hashes = count / 4}, {}), seconds_for_each(given, count, {}, data),
          seconds_for_each(given, count / 16, {.steps = count / 16}, {})};
}

}  // namespace

load load_for(const setting& given, recipe shares, double seconds) {
  static const recipe unit = time_units(given);
  const auto count = [&](double share, double each) { return static_cast<word>(std::ceil(share * seconds / each)); };
  return {count(shares.hashing, unit.hashing), count(shares.streaming, unit.streaming),
          count(shares.walking, unit.walking)};
}

word result_of(load amount, word seed, std::span<const quad> data) {
  if (amount.steps != 0) return walk(seed, amount.steps);
  word sum = 0;
  for (word i = 0; i < amount.hashes; ++i) sum += hash(seed + i);
  for (const quad each : data) sum += total(each);
  return sum;
}

}  // namespace bench::placement
