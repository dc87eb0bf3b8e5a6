// The circuit row: one evaluation of a netlist whose wires are in device memory, on fresh random inputs each time.
#pragma once

#include "circuit/evaluation.hpp"
#include "harness/sampling.hpp"

#include <algorithm>
#include <random>

namespace bench {

inline circuit::netlist load_circuit(const setting& given) {
  if (given.circuit.empty()) throw unavailable("no netlist; name one with --circuit");
  return circuit::read_aiger(given.circuit);
}

inline void evaluate_serially(const circuit::netlist& net, std::span<circuit::wire> wires) {
  const auto is_high = [&](circuit::literal input) { return (wires[input.variable()] != 0) != input.inverted(); };
  std::size_t variable = net.first_gate();
  for (const auto [left, right] : net.gates) wires[variable++] = is_high(left) && is_high(right) ? 1 : 0;
}

// `evaluate()` runs every gate on the device's copy of the mirrored `wires` and waits.
template <class Wires, class Evaluate>
figures time_circuit(const setting& given, const circuit::netlist& net, Wires& wires, Evaluate evaluate) {
  constexpr circuit::wire unwritten = 0xff;
  std::mt19937 random(std::random_device{}());
  std::vector<circuit::wire> expected(net.variables());
  const auto run = [&] {
    std::ranges::fill(expected, unwritten);
    expected[0] = 0;
    for (std::size_t input = 1; input <= net.inputs; ++input) expected[input] = random() % 2 == 0 ? 0 : 1;
    std::ranges::copy(expected, wires.host().begin());
    wires.upload();
    const double seconds = seconds_of(evaluate);
    evaluate_serially(net, expected);
    expect(std::ranges::equal(wires.download(), expected), "a wire differs from a serial evaluation's");
    return seconds * micro;
  };
  return {sample(given, run).median(std::to_string(net.gates.size()) + " gates")};
}

}  // namespace bench
