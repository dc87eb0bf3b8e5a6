#include "spectrogram/filter_bank.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace spectrogram {
namespace {

// A halved signal is clean up to this share of its rate, with room for the width of a band.
constexpr double clean_share = 0.35;

constexpr std::size_t wanted_columns = 1600;

// In quads of the deepest level: 20 ms at 48 kHz.
constexpr std::size_t longest_step = 15;

// 55 Hz, unless the rate is under 440 Hz or over 3.6 MHz, where that would leave too few octaves or too many.
double lowest_band(double sample_rate) {
  double hz = 55;
  while (sample_rate < 8 * hz) hz /= 2;
  while (sample_rate > 65536 * hz) hz *= 2;
  return hz;
}

// Halving stops as soon as the longest filter fits a task.
unsigned deepest_level(double longest_window) {
  unsigned level = 0;
  while (longest_window / (1U << level) > band_filter::max_taps) ++level;
  return level;
}

band make_band(double hz, double sample_rate, std::size_t hop, unsigned deepest) {
  unsigned level = 0;
  while (level < deepest && hz <= clean_share * sample_rate / (2U << level)) ++level;
  const double frequency = hz * (1U << level) / sample_rate;
  const double window = window_cycles / frequency;
  const band_filter filter{.frequency = static_cast<float>(frequency),
                           .window = static_cast<float>(window),
                           .reach = (static_cast<unsigned>(window / 2) + quad::lanes - 1) / quad::lanes,
                           .step = static_cast<unsigned>((hop >> level) / quad::lanes)};
  return {hz, level, filter};
}

}  // namespace

filter_bank::filter_bank(double sample_rate, std::size_t expected_frames) : sample_rate_(sample_rate) {
  if (!std::isfinite(sample_rate) || sample_rate <= 0) throw std::invalid_argument("a sample rate must be positive");
  const double lowest = lowest_band(sample_rate);
  const unsigned deepest = deepest_level(window_cycles * sample_rate / lowest);

  // An odd step sends neighbouring members of a team to different banks of scratch memory.
  const std::size_t frames_per_quad = std::size_t{quad::lanes} << deepest;
  hop_ = frames_per_quad * std::min(expected_frames / frames_per_quad / wanted_columns | 1, longest_step);

  const auto count = static_cast<unsigned>(std::ceil(bands_per_octave * std::log2(sample_rate / 2 / lowest)));
  for (unsigned i = 0; i < count; ++i) {
    const double hz = lowest * std::exp2(static_cast<double>(i) / bands_per_octave);
    bands_.push_back(make_band(hz, sample_rate, hop_, deepest));
  }
}

}  // namespace spectrogram
