#include "spectrogram/analysis.hpp"
#include "spectrogram/command.hpp"
#include "spectrogram/figure.hpp"
#include "spectrogram/sound_file.hpp"
#include "spectrogram/sweep.hpp"

#include <cstdio>
#include <exception>

namespace spectrogram {
namespace {

void run(const request& asked) {
  const recording sound = asked.sweep_seconds > 0 ? generate_sweep(asked.sweep_seconds) : open_sound_file(asked.input);
  const filter_bank bank(sound.sample_rate, sound.expected_frames);
  plot drawn(bank.bands().size());
  const sink draw = [&drawn](std::span<const float> power, std::size_t columns) { drawn.draw(power, columns); };

  tandem::runtime rt;
  if (asked.wait_for_gpu) rt.wait_for_devices();
  const std::size_t frames = analyse(rt, tandem::anywhere, bank, sound.read, draw);

  make_figure(drawn, bank).write_png(asked.output);
  print_report(asked, rt, bank, drawn, frames);
}

}  // namespace
}  // namespace spectrogram

int main(int count, char** arguments) try {
  const auto parsed = spectrogram::parse_arguments(count, arguments);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  spectrogram::run(std::get<spectrogram::request>(parsed));
  return 0;
} catch (const std::exception& problem) {
  std::fprintf(stderr, "spectrogram: %s\n", problem.what());
  return 1;
}
