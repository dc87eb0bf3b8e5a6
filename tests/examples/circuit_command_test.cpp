#include "program.hpp"
#include "test_circuits.hpp"

#include <doctest/doctest.h>

using namespace std::string_literals;

namespace {

struct circuit_command : workspace {
  circuit_command() : workspace(PROGRAM) {}

  outcome evaluate(const std::string& aiger, const std::string& options = "--input 0") const {
    write("circuit.aig", aiger);
    return run("circuit.aig " + options);
  }
};

std::string last_line(const outcome& run) {
  INFO(run.errors);
  REQUIRE(run.status == 0);
  const std::string lines = run.output.substr(0, run.output.size() - 1);
  return lines.substr(lines.rfind('\n') + 1);
}

}  // namespace

TEST_CASE_FIXTURE(circuit_command, "the last line is the outputs in hexadecimal") {
  CHECK(last_line(evaluate(multiplier_aiger(8), "--input 0xFF10")) == "ff0");
  CHECK(last_line(evaluate(multiplier_aiger(8), "--input 000000ff --place cpu")) == "0");
  CHECK(last_line(evaluate(adder_aiger(80), "--input 1" + std::string(20, 'f'))) == "1" + std::string(20, '0'));
}

TEST_CASE_FIXTURE(circuit_command, "outputs may be constants or inputs, and symbols may follow") {
  CHECK(last_line(evaluate("aig 1 1 0 4 0\n0\n1\n2\n3\ni0 x\nc\nnote\n", "--input 1")) == "6");
  CHECK(last_line(evaluate("aig 0 0 0 0 0\n")) == "0");
}

TEST_CASE_FIXTURE(circuit_command, "--place gpu runs every gate on the device, or says that there is none") {
  write("adder.aig", adder_aiger(4));
  const outcome simulated = run("adder.aig --input 9c --place gpu", "TANDEM_DEVICES=sim");
  CHECK(last_line(simulated) == "15");
  CHECK(simulated.output.find("Tasks: 0 on the CPU") != std::string::npos);
  CHECK(refused(run("adder.aig --input 9c --place gpu", "TANDEM_DEVICES=none"), "GPU"));
  CHECK(refused(run("adder.aig --input 9c --place moon"), "--place"));
}

TEST_CASE_FIXTURE(circuit_command, "a file that is no combinational binary AIGER gets its cause named") {
  const std::string whole = multiplier_aiger(8);
  CHECK(refused(evaluate(whole.substr(0, whole.size() - 1)), "truncated"));
  CHECK(refused(evaluate("aig 1 0 1 1 0\n3\n2\n"), "latches"));
  CHECK(refused(evaluate("aag 1 1 0 1 0\n2\n2\n"), "ASCII"));
  CHECK(refused(evaluate("aig 1 1 0 0 0 1\n2\n"), "properties"));
  CHECK(refused(evaluate("RIFF"), "not binary AIGER"));
  CHECK(refused(evaluate(""), "empty"));
  CHECK(refused(run("missing.aig --input 0"), "No such file"));
  CHECK(refused(run(". --input 0"), "directory"));
}

TEST_CASE_FIXTURE(circuit_command, "a literal that nothing defines is refused") {
  CHECK(refused(evaluate("aig 1 1 0 1 0\n4\n"), "output 0"));
  CHECK(refused(evaluate("aig 2 1 0 1 1\n4\n\0\2"s), "gate 0"));
  CHECK(refused(evaluate("aig 2 1 0 1 1\n4\n\2\3"), "gate 0"));
  CHECK(refused(evaluate("aig 2 1 0 1 1\n4\n\xff\xff\xff\xff\xff\xff\1\1"), "malformed"));
}

TEST_CASE_FIXTURE(circuit_command, "a header's counts must fit the file") {
  CHECK(refused(evaluate("aig 2000000000 0 0 0 2000000000\n"), "only 0 bytes follow"));
  CHECK(refused(evaluate("aig 0 0 0 18446744073709551615 1\n2\n"), "only 2 bytes follow"));
  CHECK(refused(evaluate("aig 2000000000 2000000000 0 0 0\n"), "2000000000 inputs"));
  CHECK(refused(evaluate("aig 9 1 0 1 0\n18\n"), "9 variables"));
  CHECK(refused(evaluate("aig 99999999999999999999 0 0 0 0\n"), "too large"));
}

TEST_CASE_FIXTURE(circuit_command, "the input must be a number that fits the circuit") {
  CHECK(last_line(evaluate(adder_aiger(3), "--input 3f")) == "e");
  CHECK(refused(evaluate(adder_aiger(3), "--input 40"), "7 bits wide"));
  CHECK(refused(evaluate(adder_aiger(3), "--input 3g"), "hexadecimal"));
  CHECK(refused(evaluate(adder_aiger(3), "--input 0x"), "no digits"));
  CHECK(refused(evaluate(adder_aiger(3), ""), "--input"));
}
