#include "spectrogram/figure.hpp"

#include "spectrogram/lettering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace spectrogram {
namespace {

constexpr colour paper{18, 18, 24};
constexpr colour ink{214, 214, 222};
constexpr colour faint_ink{130, 130, 146};

constexpr int range_db = 70;
constexpr int tick_length = 5;
constexpr int label_gap = 10;

// Nine stops along the "inferno" map of Stefan van der Walt and Nathaniel Smith (CC0), whose lightness rises evenly.
colour heat(double share) {
  constexpr auto stops = std::to_array<colour>({{0, 0, 4},
                                                {31, 12, 72},
                                                {85, 15, 109},
                                                {136, 34, 106},
                                                {186, 54, 85},
                                                {227, 89, 51},
                                                {249, 140, 10},
                                                {249, 201, 50},
                                                {252, 255, 164}});
  const double position = std::clamp(share, 0.0, 1.0) * (stops.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(position), stops.size() - 2);
  return mix(stops[below], stops[below + 1], position - static_cast<double>(below));
}

int nearest(double value) { return static_cast<int>(std::lround(value)); }

// The plot in decibels, readable between its points.
class decibels {
 public:
  explicit decibels(const plot& drawn)
      : bands_(drawn.bands()), strips_(std::max<std::size_t>(drawn.strips(), 1)), values_(bands_ * strips_, silence) {
    for (std::size_t band = 0; band < bands_; ++band) {
      for (std::size_t strip = 0; strip < drawn.strips(); ++strip) {
        const double power = drawn.mean_power(band, strip);
        if (power > 0) values_[band * strips_ + strip] = 10 * std::log10(power);
      }
    }
  }

  // The top of the colour scale: the loudest point, rounded up to a multiple of five.
  int ceiling() const {
    const double loudest = std::ranges::max(values_);
    return loudest > silence ? 5 * nearest(std::ceil(loudest / 5)) : 0;
  }

  double at(double band, double strip) const {
    const neighbours rows(band, bands_);
    const neighbours columns(strip, strips_);
    const auto along = [&](std::size_t row) {
      return std::lerp(values_[row * strips_ + columns.below], values_[row * strips_ + columns.above], columns.share);
    };
    return std::lerp(along(rows.below), along(rows.above), rows.share);
  }

 private:
  static constexpr double silence = -500;  // below any power that a float holds

  struct neighbours {
    neighbours(double position, std::size_t count)
        : below(static_cast<std::size_t>(std::max(position, 0.0))),
          above(std::min(below + 1, count - 1)),
          share(std::max(position, 0.0) - static_cast<double>(below)) {}

    std::size_t below, above;
    double share;
  };

  std::size_t bands_;
  std::size_t strips_;
  std::vector<double> values_;
};

void paint_levels(image& canvas, box area, const plot& drawn, const decibels& levels) {
  const double bands_per_pixel = static_cast<double>(drawn.bands()) / area.height;
  const double strips_per_pixel = static_cast<double>(drawn.strips()) / area.width;
  const int floor = levels.ceiling() - range_db;
  for (int y = 0; y < area.height; ++y) {
    for (int x = 0; x < area.width; ++x) {
      const double level = levels.at((y + 0.5) * bands_per_pixel - 0.5, x * strips_per_pixel);
      canvas.paint(area.left + x, area.bottom() - 1 - y, heat((level - floor) / range_db));
    }
  }
}

void mark_octaves(image& canvas, box area, const std::vector<band>& bands) {
  for (std::size_t i = 0; i < bands.size(); i += bands_per_octave) {
    const double hz = bands[i].hz;
    const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(bands.size());
    const int y = area.bottom() - 1 - static_cast<int>(share * area.height);
    canvas.fill({area.left, y, area.width, 1}, ink, 0.12);
    canvas.fill({area.left - tick_length, y, tick_length, 1}, faint_ink);
    const std::string text = hz < 10000 ? fmt::format("{:.4g} Hz", hz) : fmt::format("{:.0f} kHz", hz / 1000);
    write_label(canvas, area.left - label_gap, y, align::right, text, ink);
    const int octave = nearest(std::log2(hz / 27.5));
    if (octave >= 0) write_label(canvas, label_gap, y, align::left, fmt::format("A{}", octave), faint_ink);
  }
}

// The least of 1, 2 or 5 times a power of ten that is at least `least`.
double round_step(double least) {
  const double decade = std::pow(10.0, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= least) return factor * decade;
  }
  return 10 * decade;
}

void mark_time(image& canvas, box area, double seconds) {
  struct unit {
    double seconds;
    const char* name;
  };
  unit chosen{1e-6, "us"};
  for (const unit larger : {unit{1e-3, "ms"}, unit{1, "s"}, unit{60, "min"}, unit{3600, "h"}}) {
    if (seconds >= 3 * larger.seconds) chosen = larger;
  }

  constexpr double label_spacing = 90;
  const double pixels_per_unit = area.width * chosen.seconds / seconds;
  const double step = round_step(label_spacing / pixels_per_unit);
  for (int i = 0; nearest(i * step * pixels_per_unit) <= area.width; ++i) {
    const int x = area.left + nearest(i * step * pixels_per_unit);
    canvas.fill({x, area.bottom(), 1, tick_length}, faint_ink);
    write_label(canvas, x, area.bottom() + 2 * label_gap, align::centre, fmt::format("{:g} {}", i * step, chosen.name),
                ink);
  }
}

void paint_key(image& canvas, box area, int ceiling) {
  for (int y = 0; y < area.height; ++y) {
    canvas.fill({area.left, area.top + y, area.width, 1}, heat(1 - static_cast<double>(y) / (area.height - 1)));
  }
  for (int below = 0; below <= range_db; below += 10) {
    const int y = area.top + below * (area.height - 1) / range_db;
    canvas.fill({area.right(), y, tick_length, 1}, faint_ink);
    write_label(canvas, area.right() + label_gap, y, align::left, fmt::format("{} dB", ceiling - below), ink);
  }
}

}  // namespace

image make_figure(const plot& drawn, const filter_bank& bank) {
  const box area{.left = 120,
                 .top = 24,
                 .width = std::max(static_cast<int>(drawn.strips()), 800),
                 .height = std::clamp(4 * static_cast<int>(drawn.bands()), 320, 960)};
  const box key{.left = area.right() + 20, .top = area.top, .width = 16, .height = area.height};
  const std::size_t frames = drawn.strips() * drawn.columns_per_strip() * bank.hop();
  const decibels levels(drawn);

  image canvas(key.right() + 84, area.bottom() + 44, paper);
  paint_levels(canvas, area, drawn, levels);
  mark_octaves(canvas, area, bank.bands());
  if (frames > 0) mark_time(canvas, area, static_cast<double>(frames) / bank.sample_rate());
  paint_key(canvas, key, levels.ceiling());
  return canvas;
}

}  // namespace spectrogram
