#include "circuit/command.hpp"
#include "circuit/evaluation.hpp"

#include <exception>
#include <iostream>

namespace circuit {
namespace {

void print_placement(tandem::runtime& rt) {
  const tandem::statistics stats = rt.stats();
  std::cout << "Tasks: " << stats.cpu_tasks << " on the CPU, ";
  if (stats.gpu_tasks == 0) {
    std::cout << "none on a GPU\n";
  } else {
    std::cout << stats.gpu_tasks << " on " << rt.wait_for_devices().at(0) << '\n';
  }
}

void run(const request& asked) {
  const netlist net = read_aiger(asked.file);
  tandem::runtime rt;
  auto wires = rt.alloc<wire>(net.variables());
  set_inputs(net, asked.input, wires);

  if (asked.place == "cpu") {
    submit_gates(rt, tandem::on_cpu.named("gate"), net, wires);
  } else if (asked.place == "gpu") {
    submit_gates(rt, tandem::on_gpu.named("gate"), net, wires);
  } else {
    submit_gates(rt, tandem::anywhere.named("gate"), net, wires);
  }
  rt.wait();

  std::cout << net.inputs << " inputs, " << net.gates.size() << " gates, " << net.outputs.size() << " outputs\n";
  print_placement(rt);
  std::cout << outputs_as_hex(net, wires) << '\n';
}

}  // namespace
}  // namespace circuit

int main(int count, char** arguments) try {
  const auto parsed = circuit::parse_arguments(count, arguments);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  circuit::run(std::get<circuit::request>(parsed));
  return 0;
} catch (const std::exception& problem) {
  std::cerr << "circuit: " << problem.what() << '\n';
  return 1;
}
