#include "circuit/command.hpp"

#include <CLI/CLI.hpp>

namespace circuit {

std::variant<request, int> parse_arguments(int count, const char* const* arguments) {
  request asked;
  CLI::App app("Evaluates a combinational circuit with a task for each gate, and prints its outputs.", "circuit");
  app.add_option("FILE", asked.file, "A circuit in binary AIGER")->required();
  app.add_option("--input", asked.input, "A number whose bit k is input k")->type_name("HEX")->required();
  app.add_option("--place", asked.place, "Where the gates run")
      ->check(CLI::IsMember({"cpu", "gpu", "anywhere"}))
      ->capture_default_str();
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem);
  }
  return asked;
}

}  // namespace circuit
