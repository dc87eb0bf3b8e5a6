#include "spectrogram/plot.hpp"

#include <algorithm>
#include <numeric>

namespace spectrogram {

void plot::draw(std::span<const float> power, std::size_t columns) {
  while (columns_ + columns > max_strips * columns_per_strip_) merge_neighbours();
  for (std::size_t band = 0; band < bands_; ++band) {
    for (std::size_t i = 0; i < columns; ++i) {
      sums_[band * max_strips + (columns_ + i) / columns_per_strip_] += static_cast<double>(power[band * columns + i]);
    }
  }
  columns_ += columns;
}

double plot::mean_power(std::size_t band, std::size_t strip) const {
  const std::size_t columns = std::min(columns_per_strip_, columns_ - strip * columns_per_strip_);
  return sums_[band * max_strips + strip] / static_cast<double>(columns);
}

double plot::total_power(std::size_t band) const {
  const auto row = std::span(sums_).subspan(band * max_strips, max_strips);
  return std::reduce(row.begin(), row.end());
}

void plot::merge_neighbours() {
  for (std::size_t band = 0; band < bands_; ++band) {
    const auto row = std::span(sums_).subspan(band * max_strips, max_strips);
    for (std::size_t i = 0; i < max_strips / 2; ++i) row[i] = row[2 * i] + row[2 * i + 1];
    std::ranges::fill(row.last(max_strips / 2), 0.0);
  }
  columns_per_strip_ *= 2;
}

}  // namespace spectrogram
