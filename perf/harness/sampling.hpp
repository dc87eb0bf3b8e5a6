#pragma once

#include "harness/bench.hpp"

#include <chrono>

namespace bench {

inline constexpr double milli = 1e3, micro = 1e6, nano = 1e9;  // of each, in a second

class stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(clock::now() - start_).count(); }

 private:
  using clock = std::chrono::steady_clock;
  clock::time_point start_ = clock::now();
};

template <class Fn>
double seconds_of(Fn&& fn) {
  const stopwatch watch;
  fn();
  return watch.seconds();
}

template <class Fn>
double seconds_each(std::size_t count, Fn&& fn) {
  return seconds_of(fn) / static_cast<double>(count);
}

// Sampling stops at `most` samples, or once there are `least` and the time is up.
struct plan {
  std::size_t warm_ups = 1;
  std::size_t least = 3;
  std::size_t most = 101;
  double seconds = 0.2;
};

class samples {
 public:
  explicit samples(std::vector<double> values);

  figure quantile(double fraction, std::string variant) const;
  figure median(std::string variant = {}) const { return quantile(0.5, std::move(variant)); }
  figure least() const { return quantile(0, {}); }
  figure mean(std::string variant) const;

 private:
  double at(double fraction) const;

  std::vector<double> sorted_;
};

// `run` times itself and returns the value to keep, so that it can prepare and check outside the clock.
samples sample(const setting& given, const std::function<double()>& run, plan amount = {});

// The same for several runs, which take turns so that a change in the machine's speed meets them all alike.
// Returns each one's values in the order in which they came.
std::vector<std::vector<double>> take_turns(const setting& given, const std::vector<std::function<double()>>& runs,
                                            plan amount = {});

inline figure of_rival(std::string name, figure found) {
  found.rival = std::move(name);
  return found;
}

}  // namespace bench
