// The task that does nearly all the work: one band's filter over one block of the signal.
#pragma once

#include <tandem/tandem.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>

namespace spectrogram {

// Four neighbouring samples: one load on a GPU, one vector on a core.
struct alignas(16) quad {
  static constexpr unsigned lanes = 4;
  float lane[lanes];
};

// A complex sinusoid under a Hann window, scaled so that a full-scale tone at its frequency has power 1.
//
// A GPU reads shared memory across the bus, which is far slower than its arithmetic. So the taps are computed instead
// of fetched, and the samples under the windows are fetched in bulk into scratch memory, where overlaps cost nothing.
struct band_filter {
  // The taps take two floats each, and must leave scratch room for a window and some steps beyond it.
  static constexpr unsigned max_taps = 2200;

  float frequency;  // in cycles a sample
  float window;     // in samples
  unsigned reach;   // how many quads the window needs on either side of the one that its centre starts
  unsigned step;    // in quads, from one column to the next

  TANDEM_FN unsigned length() const { return 2 * reach + 1; }

  // How many quads of signal it takes to make this many columns.
  TANDEM_FN std::size_t extent(std::size_t columns) const { return (columns - 1) * step + length(); }

  TANDEM_FN void operator()(tandem::team& team, tandem::in<quad> signal, tandem::out<float> power) const {
    const auto taps = team.scratch<complex_quad>(length());
    const auto sums = team.scratch<complex>(most_sums);
    const auto staged = team.scratch<quad>((tandem::team::scratch_limit - most_sums * sizeof(complex)) / sizeof(quad) -
                                           2 * taps.size());
    team.for_each(taps.size(), [&](std::size_t i) { taps[i] = taps_at(i); });

    // Windows shorter than the step are packed, so that the gaps between them are never read.
    const unsigned pitch = length() < step ? length() : step;
    const std::size_t at_once = std::min((staged.size() - length()) / pitch + 1, std::size_t{most_sums});

    // Few long windows fit at once, so each is summed in interleaved strands, to give a GPU's threads enough to do.
    const unsigned strands = std::min(most_sums / static_cast<unsigned>(at_once), 8U);

    for (std::size_t first = 0; first < power.size(); first += at_once) {
      const std::size_t columns = power.size() - first < at_once ? power.size() - first : at_once;
      team.for_each((columns - 1) * pitch + length(), [&](std::size_t i) {
        const unsigned column = static_cast<unsigned>(i) / pitch;
        staged[i] = signal[(first + column) * step + static_cast<unsigned>(i) % pitch];
      });
      team.for_each(columns * strands, [&](std::size_t i) {
        const unsigned column = static_cast<unsigned>(i) / strands;
        sums[i] =
            response(taps.data(), &staged[std::size_t{column} * pitch], static_cast<unsigned>(i) % strands, strands);
      });
      team.for_each(columns, [&](std::size_t i) { power[first + i] = power_of(sums.slice(i * strands, strands)); });
    }
  }

 private:
  static constexpr unsigned most_sums = 256;

  struct complex {
    float real, imaginary;
  };

  struct complex_quad {
    quad real, imaginary;
  };

  TANDEM_FN complex_quad taps_at(std::size_t index) const {
    constexpr float turn = 2 * std::numbers::pi_v<float>;
    complex_quad taps{};
    for (unsigned k = 0; k < quad::lanes; ++k) {
      const float time = static_cast<float>(index * quad::lanes + k) - static_cast<float>(reach * quad::lanes);
      if (2 * std::abs(time) >= window) continue;
      const float weight = 2 * (1 + std::cos(turn * time / window)) / window;
      taps.real.lane[k] = weight * std::cos(turn * frequency * time);
      taps.imaginary.lane[k] = weight * std::sin(turn * frequency * time);
    }
    return taps;
  }

  // A sum for each lane, because a compiler may not reorder a single one into vectors.
  TANDEM_FN complex response(const complex_quad* taps, const quad* samples, unsigned strand, unsigned strands) const {
    complex_quad sum{};
    for (unsigned i = strand; i < length(); i += strands) {
      add_product(sum.real, taps[i].real, samples[i]);
      add_product(sum.imaginary, taps[i].imaginary, samples[i]);
    }
    return {total_of(sum.real), total_of(sum.imaginary)};
  }

  TANDEM_FN static float power_of(tandem::slice<complex> parts) {
    complex sum{};
    for (const complex part : parts) sum = {sum.real + part.real, sum.imaginary + part.imaginary};
    return sum.real * sum.real + sum.imaginary * sum.imaginary;
  }

  TANDEM_FN static void add_product(quad& sum, quad left, quad right) {
    for (unsigned k = 0; k < quad::lanes; ++k) sum.lane[k] += left.lane[k] * right.lane[k];
  }

  TANDEM_FN static float total_of(quad parts) {
    float total = 0;
    for (const float part : parts.lane) total += part;
    return total;
  }
};

}  // namespace spectrogram
