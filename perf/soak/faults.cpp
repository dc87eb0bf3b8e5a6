// A fault spoils CUDA for the whole process, so each is provoked in a process of its own.
#include "harness/process.hpp"
#include "soak/soak.hpp"

#include <tandem/tandem.hpp>

#include <cstdio>
#include <latch>

namespace soak {

struct trap {
  TANDEM_FN void operator()(tandem::out<int>) const {
#if defined(__CUDA_ARCH__)
    __trap();
#endif
  }
};

struct touch_bad_address {
  std::uintptr_t address = 4096;  // below anything that Linux maps

  TANDEM_FN void operator()(tandem::out<int>) const { *reinterpret_cast<volatile int*>(address) = 1; }
};

struct increment {
  TANDEM_FN void operator()(tandem::inout<int> count) const { ++count[0]; }
};

namespace {

void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// Empty if there was none.
template <class Fn>
std::string error_of(Fn fn) {
  try {
    fn();
    return {};
  } catch (const tandem::error& error) {
    return error.what();
  }
}

void expect_named(const std::string& name, const std::string& message) {
  expect(message.find('"' + name + '"') != std::string::npos,
         "wanted an error that names " + name + ", got: " + message);
}

template <class Fault>
void survive(const settings& given) {
  constexpr int others = 200;
  std::latch submitted(1);
  tandem::runtime rt({.devices = given.devices});
  tandem::buffer<int> spoiled = rt.alloc<int>(1), on_cores = rt.alloc<int>(1), counts = rt.alloc<int>(others);

  // Held back until all are submitted, so that the fault finds the bystanders in flight or waiting.
  const tandem::task<void> gate = rt.submit([&] { submitted.wait(); });
  tandem::task<void> doomed;
  std::vector<tandem::task<void>> bystanders;
  for (int i = 0; i < others; ++i) {
    if (i == others / 2) doomed = rt.submit(tandem::on_gpu.named("doomed").after(gate), Fault{}, spoiled);
    bystanders.push_back(rt.submit(tandem::on_gpu.named("bystander").after(gate), increment{}, counts.slice(i, 1)));
    rt.submit(tandem::on_cpu.after(gate), increment{}, on_cores);
  }
  const tandem::task<void> dependant = rt.submit(increment{}, spoiled);
  submitted.count_down();

  expect_named("doomed", error_of([&] { dependant.get(); }));
  expect_named("doomed", error_of([&] { doomed.get(); }));
  for (int i = 0; i < others; ++i) {
    const std::string message = error_of([&] { bystanders[i].get(); });
    if (!message.empty()) expect_named("bystander", message);
    expect(message.empty() ? counts[i] == 1 : counts[i] <= 1, "a task beside the fault was lost or ran twice");
  }
  expect_named("late", error_of([&] { rt.submit(tandem::on_gpu.named("late"), increment{}, counts).get(); }));

  for (int i = 0; i < others; ++i) rt.submit(tandem::anywhere, increment{}, on_cores);
  rt.wait(on_cores);
  expect(on_cores[0] == 2 * others, "the cores did not run their tasks, and the GPU's anywhere tasks, once each");
}

bool in_child_process(const char* fault, void (*survive_it)(const settings&), const settings& given) {
  constexpr int patience_seconds = 20;
  const std::string success = "its waiters got errors that name the tasks, and the cores went on";
  const auto attempt = [&](const bench::channel& parent) {
    try {
      survive_it(given);
      parent.send(success);
    } catch (const std::exception& error) {
      parent.send(error.what());
    }
  };
  std::string outcome;
  try {
    bench::child_process child(attempt, patience_seconds);
    const std::optional<std::string> answer = child.link().receive();
    outcome = answer.value_or(child.wait());
  } catch (const std::exception& error) {
    outcome = error.what();
  }
  std::printf("%s%s: %s\n", outcome == success ? "" : "FAILED: ", fault, outcome.c_str());
  return outcome == success;
}

}  // namespace

bool provoke_faults(const settings& given) {
  if (given.devices != "cuda") {
    std::puts("device faults: skipped, since they are provoked only under CUDA");
    return true;
  }
  const bool survived_trap = in_child_process("a trap", survive<trap>, given);
  return in_child_process("a bad address", survive<touch_bad_address>, given) && survived_trap;
}

}  // namespace soak
