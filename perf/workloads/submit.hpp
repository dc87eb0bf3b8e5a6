// The submit row: independent tasks that each store one word, from the main thread.
#pragma once

#include "harness/sampling.hpp"

#include <algorithm>
#include <span>

namespace bench {

// A cache line each, so that a system that deals neighbouring tasks to different cores does not pay for it.
struct alignas(64) tally {
  unsigned runs = 0;
};

// `submit_all(tallies)` adds one to each in a task of its own, and waits for them.
template <class SubmitAll>
figures time_submit(const setting& given, SubmitAll submit_all) {
  std::vector<tally> tallies(given.size(100'000, 1000));
  unsigned runs = 0;
  const auto run = [&] {
    const double seconds = seconds_each(tallies.size(), [&] { submit_all(std::span(tallies)); });
    ++runs;
    expect(std::ranges::all_of(tallies, [&](const tally& each) { return each.runs == runs; }),
           "a task did not run exactly once");
    return seconds * nano;
  };
  return {sample(given, run).median()};
}

}  // namespace bench
