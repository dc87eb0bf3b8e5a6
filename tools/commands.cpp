#include "commands.hpp"

#include "self_test.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <cstdio>
#include <memory>
#include <thread>

namespace tool {
namespace {

template <class... Values>
void print_row(std::string_view label, fmt::format_string<Values...> format, Values&&... values) {
  fmt::print("{:<8}{}\n", label, fmt::format(format, std::forward<Values>(values)...));
}

void print_machine() {
  utsname system{};
  uname(&system);
  print_row("tandem", "{}, built with {}", TANDEM_VERSION, TANDEM_BUILT_WITH);
  print_row("system", "{} {} {}", system.sysname, system.release, system.machine);
  print_row("cores", "{} threads run tasks, of {} on this machine", tandem::runtime({.devices = "none"}).threads(),
            std::thread::hardware_concurrency());
}

// Prints the device's name, or why there is none.
std::unique_ptr<tandem::runtime> open_device(const std::string& backend) {
  try {
    auto rt = std::make_unique<tandem::runtime>(tandem::options{.devices = backend});
    print_row(backend, "{}",
              backend == "sim" ? "CPU threads that stand in for a device" : rt->wait_for_devices().front());
    return rt;
  } catch (const tandem::error& absence) {
    print_row(backend, "unavailable: {}", absence.what());
    return nullptr;
  }
}

bool can_share(tandem::runtime& rt) {
  std::vector<int> ordinary(1);
  try {
    return rt.share(ordinary).size() == 1;
  } catch (const tandem::error&) {
    return false;
  }
}

std::string_view reach_of(tandem::runtime& rt) {
  if (reaches_ordinary_memory(rt)) return "all host memory, and device memory";
  if (can_share(rt)) return "memory from runtime::alloc or given to runtime::share, and device memory";
  return "memory from runtime::alloc once the device has started, and device memory";
}

bool passes(const trial& each, tandem::runtime& rt) {
  // The name comes first, so that a report shows where a device hung.
  fmt::print("{:<8}{:<40}", "", each.name);
  std::fflush(stdout);
  try {
    each.run(rt);
    fmt::print("ok\n");
    return true;
  } catch (const std::exception& failure) {
    fmt::print("FAILED: {}\n", failure.what());
    return false;
  }
}

}  // namespace

int info(const std::vector<std::string>& backends) {
  print_machine();
  for (const std::string& backend : backends) {
    if (const auto rt = open_device(backend)) print_row("", "reaches {}", reach_of(*rt));
  }
  return 0;
}

int check(const std::vector<std::string>& backends) {
  print_machine();
  unsigned tried = 0;
  unsigned passed = 0;
  for (const std::string& backend : backends) {
    const auto rt = open_device(backend);
    if (!rt) continue;
    for (const trial& each : trials()) {
      ++tried;
      passed += passes(each, *rt) ? 1 : 0;
    }
    if (passed == tried) print_row("", "reaches {}", reach_of(*rt));
  }
  if (tried == 0) {
    print_row("result", "nothing was checked: there is no device");
    return no_device;
  }
  print_row("result", "{} of {} passed", passed, tried);
  return passed == tried ? 0 : some_trial_failed;
}

}  // namespace tool
