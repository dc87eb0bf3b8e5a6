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
  if (given.quick) amount = {.warm_ups = 0, .least = 2, .most = 2};  // a second run shows state left by the first
  for (std::size_t i = 0; i < amount.warm_ups; ++i) run();
  if (given.meet_rival) given.meet_rival();

  std::vector<double> values;
  values.reserve(amount.most);
  const stopwatch watch;
  while (values.size() < amount.most && (values.size() < amount.least || watch.seconds() < amount.seconds)) {
    values.push_back(run());
  }
  return samples(std::move(values));
}

}  // namespace bench
