#pragma once

#include "common/png.hpp"

#include <string>
#include <vector>

namespace spectrogram {

using example::colour;

// From `from` at 0 to `to` at 1.
colour mix(colour from, colour to, double share);

struct box {
  int left, top, width, height;

  int right() const { return left + width; }
  int bottom() const { return top + height; }
};

class image {
 public:
  image(int width, int height, colour background);

  // Both leave out what falls outside the image.
  void paint(int x, int y, colour ink, double opacity = 1);
  void fill(box area, colour ink, double opacity = 1);

  void write_png(const std::string& path) const;

 private:
  int width_;
  int height_;
  std::vector<colour> pixels_;
};

}  // namespace spectrogram
