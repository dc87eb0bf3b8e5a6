#include "circuit/evaluation.hpp"
#include "support/support.hpp"
#include "test_circuits.hpp"

#include <doctest/doctest.h>

#include <random>
#include <sstream>

namespace {

std::string hex(std::uint64_t value) {
  std::ostringstream text;
  text << std::hex << value;
  return text.str();
}

template <class Policy>
std::string evaluate(tandem::runtime& rt, const Policy& where, const circuit::netlist& net, std::uint64_t input) {
  auto wires = rt.alloc<circuit::wire>(net.variables());
  circuit::set_inputs(net, hex(input), wires);
  circuit::submit_gates(rt, where, net, wires);
  rt.wait();
  return circuit::outputs_as_hex(net, wires);
}

template <class Operation>
void check_arithmetic(const std::string& aiger, unsigned bits, Operation expected) {
  const circuit::netlist net = circuit::parse_aiger(aiger);
  const std::uint64_t mask = (std::uint64_t{1} << bits) - 1;
  std::mt19937_64 random(bits);
  tandem::runtime rt(test::on_device());
  const bool has_device = !rt.wait_for_devices().empty();

  for (const std::uint64_t low : {std::uint64_t{0}, mask, random() & mask, random() & mask}) {
    const std::uint64_t high = low == mask ? mask : random() & mask;
    const std::uint64_t input = high << bits | low;
    const std::string result = hex(expected(low, high));
    CHECK(evaluate(rt, tandem::on_cpu, net, input) == result);
    CHECK(evaluate(rt, tandem::anywhere, net, input) == result);
    if (has_device) CHECK(evaluate(rt, tandem::on_gpu, net, input) == result);
  }
  CHECK((rt.stats().gpu_tasks > 0) == has_device);
}

}  // namespace

TEST_CASE("an adder's gates add") { check_arithmetic(adder_aiger(32), 32, std::plus<>{}); }

TEST_CASE("a multiplier's gates multiply") { check_arithmetic(multiplier_aiger(16), 16, std::multiplies<>{}); }

TEST_CASE("every prefix of a circuit is refused") {
  const std::string whole = multiplier_aiger(4);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CAPTURE(size);
    CHECK_THROWS_AS(circuit::parse_aiger(whole.substr(0, size)), std::runtime_error);
  }
}
