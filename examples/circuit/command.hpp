#pragma once

#include <string>
#include <variant>

namespace circuit {

struct request {
  std::string file;
  std::string input;
  std::string place = "anywhere";
};

// Gives an exit status instead when it has printed the help, or what is wrong with the arguments.
std::variant<request, int> parse_arguments(int count, const char* const* arguments);

}  // namespace circuit
