#include "commands.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <exception>

namespace {

constexpr std::string_view usage =
    R"(usage: tandem info  [BACKEND...]   list cores, devices and the memory that each reaches
       tandem check [BACKEND...]   run a short self-test on each device and print a report

BACKEND is cuda, hsa, or sim (CPU threads, for tests). The default is cuda and hsa.
check exits with 1 if a test fails, and with 3 if there is no device.
)";

int refuse(std::string_view why) {
  fmt::print(stderr, "tandem: {}\n{}", why, usage);
  return tool::bad_usage;
}

int run(const std::string& command, std::vector<std::string> backends) {
  if (command == "-h" || command == "--help") {
    fmt::print("{}", usage);
    return 0;
  }
  if (command != "info" && command != "check") return refuse(fmt::format("\"{}\" is not a command", command));
  for (const std::string& name : backends) {
    if (name != "cuda" && name != "hsa" && name != "sim") return refuse(fmt::format("\"{}\" is not a back end", name));
  }
  if (backends.empty()) backends = {"cuda", "hsa"};
  return command == "info" ? tool::info(backends) : tool::check(backends);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return refuse("a command is missing");
  try {
    return run(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception& failure) {
    fmt::print(stderr, "tandem: {}\n", failure.what());
    return 1;
  }
}
