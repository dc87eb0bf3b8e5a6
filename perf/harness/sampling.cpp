#include "harness/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bench {

samples::samples(std::vector<double> values) : sorted_(std::move(values)) { std::ranges::sort(sorted_); }

double samples::at(double fraction) const {
  const double position = fraction * static_cast<double>(sorted_.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, sorted_.size() - 1);
  return std::lerp(sorted_[below], sorted_[above], position - std::floor(position));
}

figure samples::quantile(double fraction, std::string variant) const {
  const double spread = at(0.5) > 0 ? (at(0.75) - at(0.25)) / at(0.5) : 0;
  return {std::move(variant), at(fraction), spread, sorted_.size(), {}};
}

figure samples::mean(std::string variant) const {
  figure result = median(std::move(variant));
  result.value = std::reduce(sorted_.begin(), sorted_.end()) / static_cast<double>(sorted_.size());
  return result;
}

samples sample(const setting& given, const std::function<double()>& run, plan amount) {
  return samples(std::move(take_turns(given, {run}, amount).front()));
}

std::vector<std::vector<double>> take_turns(const setting& given, const std::vector<std::function<double()>>& runs,
                                            plan amount) {
  if (given.quick) amount = {.warm_ups = 0, .least = 2, .most = 2};  // a second run shows state left by the first
  for (std::size_t i = 0; i < amount.warm_ups; ++i) {
    for (const auto& run : runs) run();
  }
  if (given.meet_rival) given.meet_rival();

  std::vector<std::vector<double>> values(runs.size());
  for (std::vector<double>& each : values) each.reserve(amount.most);
  const stopwatch watch;
  for (std::size_t turn = 0; turn < amount.most && (turn < amount.least || watch.seconds() < amount.seconds); ++turn) {
    for (std::size_t i = 0; i < runs.size(); ++i) values[i].push_back(runs[i]());
  }
  return values;
}

}  // namespace bench
