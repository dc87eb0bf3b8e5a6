#include "common/png.hpp"

#include <png.h>

#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <vector>

namespace example {

// Encodes in memory, because libpng's own file writer removes whatever it fails to write to.
void write_png(const std::string& path, std::span<const colour> pixels, std::size_t width) {
  std::vector<std::uint8_t> packed;
  for (const colour each : pixels) packed.insert(packed.end(), {each.red, each.green, each.blue});

  png_image header{};
  header.version = PNG_IMAGE_VERSION;
  header.width = static_cast<png_uint_32>(width);
  header.height = static_cast<png_uint_32>(pixels.size() / width);
  header.format = PNG_FORMAT_RGB;
  header.flags = PNG_IMAGE_FLAG_FAST;

  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::vector<char> encoded(size);
  if (png_image_write_to_memory(&header, encoded.data(), &size, 0, packed.data(), 0, nullptr) == 0) {
    throw std::runtime_error("cannot encode " + path + ": " + header.message);
  }

  std::ofstream file(path, std::ios::binary);
  file.write(encoded.data(), static_cast<std::streamsize>(size));
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

}  // namespace example
