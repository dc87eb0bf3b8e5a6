// Evaluates a netlist with one task for each gate. No edges are written down: they follow from the wires in the views.
#pragma once

#include "circuit/aiger.hpp"

#include <tandem/tandem.hpp>

#include <span>

namespace circuit {

// The value of one variable, 0 or 1. An evaluation needs netlist::variables() of them.
using wire = std::uint8_t;

struct and_gate {
  bool invert_left, invert_right;

  TANDEM_FN void operator()(tandem::in<wire> left, tandem::in<wire> right, tandem::out<wire> result) const {
    const bool left_high = (left[0] != 0) != invert_left;
    const bool right_high = (right[0] != 0) != invert_right;
    result[0] = left_high && right_high ? 1 : 0;
  }
};

// `target` is a runtime, or anything else with its submit().
template <class Target, class Policy>
void submit_gates(Target& target, const Policy& where, const netlist& net, tandem::slice<wire> wires) {
  std::size_t variable = net.first_gate();
  for (const auto [left, right] : net.gates) {
    target.submit(where, and_gate{left.inverted(), right.inverted()}, wires.slice(left.variable(), 1),
                  wires.slice(right.variable(), 1), wires.slice(variable++, 1));
  }
}

// Input k becomes bit k of the number. Throws if that is not hexadecimal, or is wider than the circuit.
void set_inputs(const netlist& net, std::string_view hex, std::span<wire> wires);

// The number whose bit k is output k, in hexadecimal without leading zeros.
std::string outputs_as_hex(const netlist& net, std::span<const wire> wires);

}  // namespace circuit
