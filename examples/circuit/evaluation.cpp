#include "circuit/evaluation.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>

namespace circuit {
namespace {

constexpr std::string_view digits = "0123456789abcdef";
constexpr std::size_t digit_bits = 4;

// Least significant first.
std::vector<wire> bits_of(std::string_view hex) {
  if (hex.starts_with("0x") || hex.starts_with("0X")) hex.remove_prefix(2);
  if (hex.empty()) throw std::runtime_error("the input is not a hexadecimal number: it has no digits");
  std::vector<wire> bits;
  for (const char digit : hex) {
    const std::size_t value = digits.find(static_cast<char>(std::tolower(static_cast<unsigned char>(digit))));
    if (value == std::string_view::npos) {
      throw std::runtime_error("the input is not a hexadecimal number: " + std::string(hex));
    }
    for (std::size_t bit = digit_bits; bit-- > 0;) bits.push_back(static_cast<wire>((value >> bit) & 1));
  }
  std::ranges::reverse(bits);
  while (!bits.empty() && bits.back() == 0) bits.pop_back();
  return bits;
}

}  // namespace

void set_inputs(const netlist& net, std::string_view hex, std::span<wire> wires) {
  std::vector<wire> bits = bits_of(hex);
  if (bits.size() > net.inputs) {
    throw std::runtime_error("the input is " + std::to_string(bits.size()) + " bits wide, but the circuit has only " +
                             std::to_string(net.inputs) + " inputs");
  }
  bits.resize(net.inputs);
  wires[0] = 0;
  std::ranges::copy(bits, wires.begin() + 1);
}

std::string outputs_as_hex(const netlist& net, std::span<const wire> wires) {
  std::vector<std::size_t> values(net.outputs.size() / digit_bits + 1);
  for (std::size_t k = 0; k < net.outputs.size(); ++k) {
    const literal output = net.outputs[k];
    if ((wires[output.variable()] != 0) != output.inverted()) values[k / digit_bits] |= 1U << (k % digit_bits);
  }
  while (values.size() > 1 && values.back() == 0) values.pop_back();

  std::string hex;
  for (const std::size_t value : values) hex += digits[value];
  std::ranges::reverse(hex);
  return hex;
}

}  // namespace circuit
