// Whatever a file holds, parse_aiger gives a circuit that is safe to evaluate, or a std::runtime_error.
#include "circuit/aiger.hpp"

#include <cstdlib>
#include <stdexcept>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) try {
  const circuit::netlist read = circuit::parse_aiger({reinterpret_cast<const char*>(bytes), size});
  std::size_t defined = read.first_gate();
  for (const circuit::gate& each : read.gates) {
    if (each.left.variable() >= defined || each.right.variable() >= defined) std::abort();
    ++defined;
  }
  for (const circuit::literal each : read.outputs) {
    if (each.variable() >= defined) std::abort();
  }
  return 0;
} catch (const std::runtime_error&) {
  return 0;
}
