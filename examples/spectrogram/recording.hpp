#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace spectrogram {

// Fills its argument with the next mono frames and returns how many there were: fewer at the end, and then none.
using source = std::function<std::size_t(std::span<float>)>;

struct recording {
  double sample_rate;
  std::size_t expected_frames;  // what the header claims
  source read;
};

}  // namespace spectrogram
