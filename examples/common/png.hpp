#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace example {

// A whole word, because a GPU is slow to write scattered bytes across the bus.
struct alignas(4) colour {
  std::uint8_t red, green, blue, unused = 0;

  bool operator==(const colour&) const = default;
};

// `pixels` is whole rows, from the top.
void write_png(const std::string& path, std::span<const colour> pixels, std::size_t width);

}  // namespace example
