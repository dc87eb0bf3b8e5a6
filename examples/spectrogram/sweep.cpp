#include "spectrogram/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace spectrogram {
namespace {

constexpr double sample_rate = 48000;
constexpr double low_hz = 55;
constexpr double high_hz = 20000;
constexpr double fade_seconds = 0.2;

double sweep_at(double time, double seconds) {
  const double growth = std::log(high_hz / low_hz) / seconds;
  const double rising_hz = low_hz * std::exp(growth * time);
  const double falling_hz = low_hz * high_hz / rising_hz;

  // The phase of an exponential sweep is proportional to its frequency.
  const double radians_per_hz = 2 * std::numbers::pi / growth;
  double sum = 0.1 * std::sin(radians_per_hz * falling_hz);
  for (int partial = 1; partial <= 5; ++partial) {
    const double hz = partial * rising_hz;
    const double below_nyquist = std::clamp((sample_rate / 2 - hz) / (sample_rate / 2 - high_hz), 0.0, 1.0);
    sum += 0.5 / (partial * partial * partial) * below_nyquist * std::sin(radians_per_hz * hz);
  }
  return sum * std::min({1.0, time / fade_seconds, (seconds - time) / fade_seconds});
}

}  // namespace

recording generate_sweep(double seconds) {
  const auto frames = static_cast<std::size_t>(std::llround(seconds * sample_rate));
  auto read = [seconds, frames, next = std::size_t{0}](std::span<float> into) mutable {
    const std::size_t count = std::min(into.size(), frames - next);
    for (float& sample : into.first(count)) {
      sample = static_cast<float>(sweep_at(static_cast<double>(next++) / sample_rate, seconds));
    }
    return count;
  };
  return {sample_rate, frames, read};
}

}  // namespace spectrogram
