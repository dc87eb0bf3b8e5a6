#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace spectrogram {

// The spectrogram as it grows: a strip of mean power for each pixel along the time axis. When there are too many,
// neighbours merge, so a recording of any length fits without its length being known.
class plot {
 public:
  static constexpr std::size_t max_strips = 2048;

  explicit plot(std::size_t bands) : bands_(bands), sums_(bands * max_strips) {}

  // Appends a block: a row of `columns` values for each band.
  void draw(std::span<const float> power, std::size_t columns);

  std::size_t bands() const { return bands_; }
  std::size_t strips() const { return (columns_ + columns_per_strip_ - 1) / columns_per_strip_; }
  std::size_t columns_per_strip() const { return columns_per_strip_; }

  double mean_power(std::size_t band, std::size_t strip) const;
  double total_power(std::size_t band) const;

 private:
  void merge_neighbours();

  std::size_t bands_;
  std::size_t columns_ = 0;
  std::size_t columns_per_strip_ = 1;
  std::vector<double> sums_;  // a row of max_strips for each band
};

}  // namespace spectrogram
