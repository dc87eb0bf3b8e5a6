// A plotter's font, so that labels need no font files.
#include "spectrogram/lettering.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>

namespace spectrogram {
namespace {

using point = std::complex<double>;

constexpr int glyph_width = 6;
constexpr int glyph_height = 12;
constexpr double pen_radius = 0.65;

// Strokes are separated by spaces. Each is a run of points: a digit for x from 0 to 4, then one for y from 0 down to 8.
std::string_view strokes_of(char character) {
  static const std::map<char, std::string_view> font{{'0', "103041473818070110"},
                                                     {'1', "022028 0848"},
                                                     {'2', "01103041430848"},
                                                     {'3', "01103041433424 344547381807"},
                                                     {'4', "38300646"},
                                                     {'5', "400004334447381807"},
                                                     {'6', "30200207183847443304"},
                                                     {'7', "004018"},
                                                     {'8', "14030110304143341405071838474534"},
                                                     {'9', "18284641301001041544"},
                                                     {'.', "0708"},
                                                     {'-', "1545"},
                                                     {'A', "082048 1636"},
                                                     {'B', "34434130000838474534 0434"},
                                                     {'H', "0008 4048 0444"},
                                                     {'d', "4048 4313040718 1848"},
                                                     {'h', "0008 0413334448"},
                                                     {'i', "0308 0101"},
                                                     {'k', "0008 430648"},
                                                     {'m', "080333 334448 2328"},
                                                     {'n', "0308 0413334448"},
                                                     {'s', "43130415354647 473808"},
                                                     {'u', "0307183847 4348"},
                                                     {'z', "03430848"}};
  const auto found = font.find(character);
  return found == font.end() ? "" : found->second;
}

int advance_of(char character) {
  const bool narrow = character == '.' || character == ' ' || character == 'i';
  return narrow ? 4 : glyph_width + 4;
}

double distance_to_segment(point from, point start, point end) {
  const double along = start == end ? 0 : std::clamp(((from - start) / (end - start)).real(), 0.0, 1.0);
  return std::abs(from - start - along * (end - start));
}

double distance_to_strokes(point from, std::string_view strokes) {
  const auto point_at = [strokes](std::size_t i) {
    return point(strokes[i] - '0', strokes[i + 1] - '0') * (glyph_height / 8.0);
  };
  double nearest = glyph_height;
  for (std::size_t i = 0; i + 2 < strokes.size(); i += 2) {
    if (strokes[i + 2] == ' ') {
      ++i;
    } else {
      nearest = std::min(nearest, distance_to_segment(from, point_at(i), point_at(i + 2)));
    }
  }
  return nearest;
}

void write_glyph(image& canvas, int left, int top, std::string_view strokes, colour ink) {
  for (int y = -1; y <= glyph_height + 1; ++y) {
    for (int x = -1; x <= glyph_width + 1; ++x) {
      const double coverage = pen_radius + 0.5 - distance_to_strokes(point(x, y), strokes);
      if (coverage > 0) canvas.paint(left + x, top + y, ink, coverage);
    }
  }
}

}  // namespace

void write_label(image& canvas, int x, int y, align anchor, std::string_view text, colour ink) {
  int width = 0;
  for (const char character : text) width += advance_of(character);
  if (anchor == align::centre) x -= width / 2;
  if (anchor == align::right) x -= width;
  for (const char character : text) {
    write_glyph(canvas, x, y - glyph_height / 2, strokes_of(character), ink);
    x += advance_of(character);
  }
}

}  // namespace spectrogram
