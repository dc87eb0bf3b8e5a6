// The stage that filters every channel of a block, with the gains of the moment.
#pragma once

#include <tandem/topic.hpp>

#include <cmath>
#include <numbers>

namespace live_filter {

inline constexpr unsigned sample_rate = 48'000;
inline constexpr std::size_t block_frames = 64, taps = 257, most_channels = 16;

struct gains {
  float of[most_channels];
};

// A sinc under a Hann window, which passes what is below 4 kHz.
inline void design_low_pass(tandem::out<float> response) {
  constexpr double pi = std::numbers::pi, cut_off = 2 * 4000.0 / sample_rate, centre = (taps - 1) / 2.0;
  for (std::size_t i = 0; i < taps; ++i) {
    const double time = static_cast<double>(i) - centre;
    const double sinc = time == 0 ? cut_off : std::sin(pi * cut_off * time) / (pi * time);
    response[i] = static_cast<float>(sinc * (1 + std::cos(pi * time / centre)) / 2);
  }
}

// A block is a row of frames for each channel. `past` has each channel's latest taps - 1 frames.
struct convolution {
  tandem::topic_ref<gains> mix;

  TANDEM_FN void operator()(tandem::team& team, tandem::inout<float> block, tandem::in<float> response,
                            tandem::inout<float> past) const {
    constexpr std::size_t kept = taps - 1, row = kept + block_frames;
    const auto now = team.scratch<gains>(1);
    const auto weights = team.scratch<float>(taps);
    const auto signal = team.scratch<float>(block.size() / block_frames * row);

    team.once([&] { now[0] = mix.read().value; });
    team.for_each(taps, [&](std::size_t i) { weights[i] = response[taps - 1 - i]; });
    team.for_each(past.size(), [&](std::size_t i) { signal[i / kept * row + i % kept] = past[i]; });
    team.for_each(block.size(),
                  [&](std::size_t i) { signal[i / block_frames * row + kept + i % block_frames] = block[i]; });
    team.for_each(block.size(), [&](std::size_t i) {
      const float* const window = &signal[i / block_frames * row + i % block_frames];
      float sum = 0;
      for (std::size_t k = 0; k < taps; ++k) sum += weights[k] * window[k];
      block[i] = now[0].of[i / block_frames] * sum;
    });
    team.for_each(past.size(), [&](std::size_t i) { past[i] = signal[i / kept * row + block_frames + i % kept]; });
  }
};

}  // namespace live_filter
