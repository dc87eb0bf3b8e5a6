#include "spectrogram/command.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <filesystem>

namespace spectrogram {
namespace {

constexpr double longest_sweep_seconds = 86400;

void check(const request& asked, bool sweeping) {
  const bool in_range = asked.sweep_seconds > 0 && asked.sweep_seconds <= longest_sweep_seconds;
  if (sweeping && !in_range) {
    throw CLI::ValidationError("--sweep",
                               fmt::format("give more than 0 seconds, and at most {}", longest_sweep_seconds));
  }
  if (!sweeping && asked.input.empty()) throw CLI::RequiredError("A FILE or --sweep SECONDS");
  std::error_code ignored;
  if (std::filesystem::equivalent(asked.input, asked.output, ignored)) {
    throw CLI::ValidationError("--output", "the picture would overwrite the recording");
  }
}

// 0 for silence.
double peak_hz(const filter_bank& bank, const plot& drawn) {
  double hz = 0;
  double strongest = 0;
  for (std::size_t band = 0; band < drawn.bands(); ++band) {
    const double power = drawn.total_power(band);
    if (power <= strongest) continue;
    strongest = power;
    hz = bank.bands()[band].hz;
  }
  return hz;
}

}  // namespace

std::variant<request, int> parse_arguments(int count, const char* const* arguments) {
  request asked;
  CLI::App app("Draws the constant-Q spectrogram of a recording, on the cores and the GPU together.", "spectrogram");
  auto* const file = app.add_option("FILE", asked.input, "Any file that libsndfile reads, or - for standard input");
  auto* const sweep =
      app.add_option("--sweep", asked.sweep_seconds, "Analyse a generated sweep of this length instead");
  sweep->type_name("SECONDS")->excludes(file);
  app.add_option("-o,--output", asked.output, "The picture to write")->type_name("PNG")->capture_default_str();
  app.add_flag("--json", asked.json, "Print the report as JSON");
  app.add_flag("--wait-for-gpu", asked.wait_for_gpu, "Let the GPU start first; a short file is over before it has");
  try {
    app.parse(count, arguments);
    check(asked, sweep->count() > 0);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem);
  }
  return asked;
}

void print_report(const request& asked, tandem::runtime& rt, const filter_bank& bank, const plot& drawn,
                  std::size_t frames) {
  const tandem::statistics stats = rt.stats();
  const double peak = peak_hz(bank, drawn);
  // Asking for the names would start a device that has not been used.
  const auto devices = stats.gpu_tasks > 0 ? rt.wait_for_devices() : std::vector<std::string>{};

  if (asked.json) {
    const nlohmann::ordered_json report{{"peak_hz", peak},
                                        {"frames", frames},
                                        {"sample_rate", bank.sample_rate()},
                                        {"bands", bank.bands().size()},
                                        {"cpu_tasks", stats.cpu_tasks},
                                        {"gpu_tasks", stats.gpu_tasks},
                                        {"bytes_copied", stats.bytes_copied},
                                        {"devices", devices}};
    fmt::print("{}\n", report.dump());
    return;
  }

  fmt::print("Wrote {}: {} frames at {:.0f} Hz in {} bands, {}\n", asked.output, frames, bank.sample_rate(),
             bank.bands().size(), peak > 0 ? fmt::format("strongest at {:.1f} Hz", peak) : "all silent");
  fmt::print("Tasks: {} on the CPU, {}; {} bytes copied\n", stats.cpu_tasks,
             devices.empty() ? "none on a GPU" : fmt::format("{} on {}", stats.gpu_tasks, fmt::join(devices, ", ")),
             stats.bytes_copied);
}

}  // namespace spectrogram
