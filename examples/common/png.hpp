#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace example {

struct colour {
  std::uint8_t red, green, blue;
};

// `pixels` is whole rows, from the top.
void write_png(const std::string& path, std::span<const colour> pixels, std::size_t width);

}  // namespace example
