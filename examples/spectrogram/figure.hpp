#pragma once

#include "spectrogram/filter_bank.hpp"
#include "spectrogram/image.hpp"
#include "spectrogram/plot.hpp"

namespace spectrogram {

// Colours a finished plot in decibels below full scale, and adds the axes and the key.
image make_figure(const plot& drawn, const filter_bank& bank);

}  // namespace spectrogram
