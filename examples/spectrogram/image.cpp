#include "spectrogram/image.hpp"

#include <png.h>

#include <cerrno>
#include <cmath>
#include <fstream>
#include <stdexcept>
#include <system_error>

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

// Encodes in memory, because libpng's own file writer removes whatever it fails to write to.
void image::write_png(const std::string& path) const {
  png_image header{};
  header.version = PNG_IMAGE_VERSION;
  header.width = static_cast<png_uint_32>(width_);
  header.height = static_cast<png_uint_32>(height_);
  header.format = PNG_FORMAT_RGB;
  header.flags = PNG_IMAGE_FLAG_FAST;

  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::vector<char> encoded(size);
  if (png_image_write_to_memory(&header, encoded.data(), &size, 0, pixels_.data(), 0, nullptr) == 0) {
    throw std::runtime_error("cannot encode " + path + ": " + header.message);
  }

  std::ofstream file(path, std::ios::binary);
  file.write(encoded.data(), static_cast<std::streamsize>(size));
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

}  // namespace spectrogram
