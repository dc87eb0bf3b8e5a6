#pragma once

#include "spectrogram/recording.hpp"

namespace spectrogram {

// A tone with overtones that rises from 55 Hz, crossed by a pure one that falls to it.
recording generate_sweep(double seconds);

}  // namespace spectrogram
