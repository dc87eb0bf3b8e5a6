// The GPU rows whose tasks do next to nothing: what the tasks are, and how they are timed and checked.
//
// Each system brings its own "mirrored" array: data() in device memory, host() in pinned memory, and upload() and
// download() between them. Effects stay in device memory until the clock has stopped.
#pragma once

#include "harness/sampling.hpp"

#include <tandem/config.hpp>

#include <cstdint>
#include <numeric>
#include <span>
#include <thread>

namespace bench {

using word = std::uint32_t;

// As near to an empty task as one can be that leaves a trace.
struct set_mark {
  word* mark;
  word value;

  TANDEM_FN void operator()() const { *mark = value; }
};

inline void expect_marks(std::span<const word> marks, word first) {
  for (const word mark : marks) expect(mark == first++, "a task left no mark, or a wrong one");
}

inline constexpr std::size_t most_trips = std::size_t{1} << 17U;

// Times single tasks. `trip(task)` runs one set_mark on the GPU and waits for it.
template <class Marks, class Trip>
class round_trips {
 public:
  round_trips(Marks& marks, Trip trip) : marks_(marks), trip_(trip) {}

  figures back_to_back(const setting& given) {
    constexpr std::size_t warm_ups = 200;
    const samples times = sample(given, [&] { return time_one(); }, {warm_ups, 100, most_trips - warm_ups});
    figures found{times.median("p50"), times.quantile(0.99, "p99")};
    // Processes take the GPU in turns, so a few very long trips hold most of the time.
    if (given.meet_rival) found.push_back(times.mean("mean"));
    return found;
  }

  figures after_pauses(const setting& given) {
    for (int i = 0; i < 100; ++i) time_one();
    return {after_pause(given, 1, 51), after_pause(given, 10, 21), after_pause(given, 100, 7)};
  }

  figures checked(figures found) {
    expect_marks(marks_.download().first(made_), 1);
    return found;
  }

 private:
  double time_one() {
    const set_mark task{marks_.data() + made_, made_ + 1};
    ++made_;
    return seconds_of([&] { trip_(task); }) * micro;
  }

  figure after_pause(const setting& given, int milliseconds, std::size_t count) {
    const auto run = [&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
      return time_one();
    };
    return sample(given, run, {0, count, count}).median(std::to_string(milliseconds) + " ms");
  }

  Marks& marks_;
  Trip trip_;
  word made_ = 0;
};

// `run_all(first)` makes marks[i] equal first + i, in a task for each i, and waits for them.
template <class Marks, class RunAll>
figures time_rate(const setting& given, Marks& marks, RunAll run_all) {
  word first = 0;
  const auto run = [&] {
    ++first;
    const double seconds = seconds_each(marks.host().size(), [&] { run_all(first); });
    expect_marks(marks.download(), first);
    return 1 / (seconds * micro);
  };
  return {sample(given, run).median()};
}

template <class Words>
void fill_with_indices(Words& words) {
  std::iota(words.host().begin(), words.host().end(), word{0});
  words.upload();
}

// One link of a chain. No two commute, so the last value shows their order.
TANDEM_FN inline word advance(word value, word link) { return 3 * value + link; }

inline word advance_all(word value, word links) {
  for (word link = 0; link < links; ++link) value = advance(value, link);
  return value;
}

inline word chain_links(const setting& given) { return given.quick ? 64 : 4096; }
inline word ping_pong_hops(const setting& given) { return given.quick ? 16 : 512; }

// `run_all()` takes a word that starts at zero through all the links and waits; `read()` fetches that word.
template <class RunAll, class Read>
figures time_links(const setting& given, word links, double unit, RunAll run_all, Read read) {
  word expected = 0;
  const auto run = [&] {
    const double seconds = seconds_each(links, run_all);
    expected = advance_all(expected, links);
    expect(read() == expected, "the tasks of a chain did not run once each and in order");
    return seconds * unit;
  };
  return {sample(given, run).median()};
}

template <class Value, class RunAll>
figures time_chain(const setting& given, Value& value, RunAll run_all) {
  return time_links(given, chain_links(given), nano, run_all, [&] { return value.download()[0]; });
}

// Even links run on the GPU and odd ones on the CPU, on a word in memory that both reach.
template <class RunAll>
figures time_ping_pong(const setting& given, const word& value, RunAll run_all) {
  return time_links(given, ping_pong_hops(given), micro, run_all, [&] { return value; });
}

}  // namespace bench
