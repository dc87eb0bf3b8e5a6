#include "soak/soak.hpp"

#include <CLI/CLI.hpp>

#include <cstdio>

namespace {

int run(int argc, char** argv) {
  soak::settings given{TANDEM_BENCH_BACKEND};
  CLI::App app("Provokes device faults, then runs random tasks for a long time and checks every result.",
               "tandem-soak");
  app.option_defaults()->always_capture_default();
  app.add_option("--tasks", given.tasks, "Run at least this many")->check(CLI::PositiveNumber);
  app.add_option("--seed", given.seed, "Decides the tasks, though not their timing");
  app.add_option("--seconds", given.seconds, "Stop after this long regardless")->check(CLI::PositiveNumber);
  app.add_option("--devices", given.devices, "The back end")->check(CLI::IsMember({"cuda", "hsa", "sim"}));
  CLI11_PARSE(app, argc, argv);
  if (given.devices == "none") throw std::runtime_error("this build has no GPU compiler; pass --devices sim");

  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  const bool contained = soak::provoke_faults(given);
  return soak::run_mixed_tasks(given) && contained ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tandem-soak: %s\n", error.what());
    return 1;
  }
}
