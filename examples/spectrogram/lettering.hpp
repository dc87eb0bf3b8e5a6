#pragma once

#include "spectrogram/image.hpp"

#include <string_view>

namespace spectrogram {

enum class align : std::uint8_t { left, centre, right };

// Writes a line whose middle is at height y. There are only the characters that the axes need; others are blank.
void write_label(image& canvas, int x, int y, align anchor, std::string_view text, colour ink);

}  // namespace spectrogram
