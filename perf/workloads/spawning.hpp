// The gpu_fib row.
#pragma once

#include "workloads/fork_join.hpp"

namespace bench {

// A size at which CUDA's dynamic parallelism can still run: its pending launches take kilobytes each.
inline unsigned small_fib(const setting& given) { return static_cast<unsigned>(given.size(24, 10)); }

// A task is one call. The additions that follow them are not counted.
constexpr std::uint64_t calls_of_fib(unsigned n) { return 2 * serial_fibonacci(n + 1) - 1; }

// `run` returns the seconds that fib(n) took, and stores its value.
template <class Run>
figure rate_of_fib(const setting& given, unsigned n, Run run) {
  const auto checked = [&] {
    std::uint64_t value = 0;
    const double seconds = run(value);
    expect(value == serial_fibonacci(n), "the Fibonacci number is wrong");
    return static_cast<double>(calls_of_fib(n)) / seconds / 1e6;
  };
  figure rate = sample(given, checked, {.least = 5}).median("n=" + std::to_string(n));
  rate.details["ms"] = static_cast<double>(calls_of_fib(n)) / rate.value / 1e3;
  return rate;
}

}  // namespace bench
