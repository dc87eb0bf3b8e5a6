// Combinational circuits of two-input AND gates and inverters, read from binary AIGER.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace circuit {

// A variable or its inverse. Variable 0 is false; the inputs follow, and then the gates.
struct literal {
  std::uint32_t code;

  std::size_t variable() const { return code / 2; }
  bool inverted() const { return code % 2 != 0; }
};

struct gate {
  literal left, right;
};

struct netlist {
  std::size_t inputs = 0;
  std::vector<gate> gates;  // each uses only earlier variables
  std::vector<literal> outputs;

  std::size_t first_gate() const { return 1 + inputs; }
  std::size_t variables() const { return first_gate() + gates.size(); }
};

// Both throw a std::runtime_error that says what is wrong.
netlist parse_aiger(std::string_view bytes);
netlist read_aiger(const std::string& path);

}  // namespace circuit
