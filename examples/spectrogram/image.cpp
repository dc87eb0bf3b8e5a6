#include "spectrogram/image.hpp"

#include <cmath>

namespace spectrogram {

colour mix(colour from, colour to, double share) {
  const auto between = [share](int a, int b) { return static_cast<std::uint8_t>(std::lround(a + share * (b - a))); };
  return {between(from.red, to.red), between(from.green, to.green), between(from.blue, to.blue)};
}

image::image(int width, int height, colour background)
    : width_(width), height_(height), pixels_(static_cast<std::size_t>(width * height), background) {}

void image::paint(int x, int y, colour ink, double opacity) {
  if (x < 0 || x >= width_ || y < 0 || y >= height_) return;
  const int index = y * width_ + x;
  colour& pixel = pixels_[static_cast<std::size_t>(index)];
  pixel = opacity < 1 ? mix(pixel, ink, opacity) : ink;
}

void image::fill(box area, colour ink, double opacity) {
  for (int y = area.top; y < area.bottom(); ++y) {
    for (int x = area.left; x < area.right(); ++x) paint(x, y, ink, opacity);
  }
}

void image::write_png(const std::string& path) const {
  example::write_png(path, pixels_, static_cast<std::size_t>(width_));
}

}  // namespace spectrogram
