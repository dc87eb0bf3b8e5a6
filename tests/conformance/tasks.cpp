// One-thread tasks on a device.
#include "support/tasks.hpp"

#include "support/support.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <vector>

using tandem::on_gpu;

namespace {

struct square {
  TANDEM_FN std::uint64_t operator()(std::uint64_t x) const { return x * x; }
};

struct echo {
  TANDEM_FN std::array<std::uint64_t, 8> operator()(std::array<std::uint64_t, 8> words) const { return words; }
};

TANDEM_FN int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

struct recursive {
  TANDEM_FN int operator()(int n) const { return fibonacci(n); }
};

struct in_double_precision {
  double scale;
  TANDEM_FN double operator()(double x) const { return scale * std::sin(x) + std::sqrt(x); }
};

struct counts_its_calls {
  int calls = 0;
  TANDEM_FN int operator()() { return ++calls; }
};

template <std::size_t N>
struct reverse_table {
  TANDEM_FN void operator()(const std::array<int, N>& table, tandem::out<int> reversed) const {
    for (std::size_t i = 0; i < N; ++i) reversed[i] = table[N - 1 - i];
  }
};

struct alignas(64) aligned_value {
  int value;
};

struct read_aligned {
  TANDEM_FN aligned_value operator()(const aligned_value& x) const {
    return {reinterpret_cast<std::uintptr_t>(&x) % 64 == 0 ? x.value : -1};
  }
};

template <std::size_t N>
void check_table_of(tandem::runtime& rt) {
  std::array<int, N> table;
  std::iota(table.begin(), table.end(), 0);
  auto reversed = rt.alloc<int>(N);
  rt.submit(on_gpu, reverse_table<N>{}, table, reversed).get();
  CHECK(std::equal(table.rbegin(), table.rend(), reversed.begin()));
}

}  // namespace

TEST_CASE("a task on the device takes values and returns its result") {
  tandem::runtime rt(test::on_device());
  CHECK(rt.submit(on_gpu, square{}, 12).get() == 144);
  CHECK(rt.stats().gpu_tasks == 1);
  CHECK(rt.stats().cpu_tasks == 0);
}

TEST_CASE("every bit of an argument arrives") {
  tandem::runtime rt(test::on_device());
  for (const std::uint64_t pattern : {0UL, ~0UL, 0x8000000000000000UL, 0x7fffffffffffffffUL}) {
    const std::array<std::uint64_t, 8> words{pattern, ~pattern, pattern, pattern, 1, ~pattern, ~pattern, pattern};
    CHECK((rt.submit(on_gpu, echo{}, words).get() == words));
  }
}

TEST_CASE("tasks may recurse and compute in double precision") {
  tandem::runtime rt(test::on_device());
  CHECK(rt.submit(on_gpu, recursive{}, 12).get() == 144);
  CHECK(rt.submit(on_gpu, in_double_precision{3}, 2.0).get() ==
        doctest::Approx(3 * std::sin(2.0) + std::sqrt(2.0)).epsilon(1e-14));
}

TEST_CASE("lambdas carry their captures to the device") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<double>(2);
  const char small = 3;
  const double large = 0.5;
  const int middle = 40;
  rt.submit(
      on_gpu, [=] TANDEM_FN(char extra, tandem::out<double> y) { y[0] = small + large + middle + extra; }, char{1},
      x.slice(0, 1));
  rt.submit(on_gpu, [] TANDEM_FN(tandem::out<double> y) { y[0] = 7; }, x.slice(1, 1));
  CHECK(rt.submit(on_gpu, [=] TANDEM_FN { return middle + 2; }).get() == 42);
  rt.wait();
  CHECK(x[0] == 44.5);
  CHECK(x[1] == 7);
}

TEST_CASE("a call operator may change its own copy of the object") {
  tandem::runtime rt(test::on_device());
  CHECK(rt.submit(on_gpu, counts_its_calls{4}).get() == 5);
}

TEST_CASE("arguments of any size and alignment work") {
  tandem::runtime rt(test::on_device());
  check_table_of<30>(rt);
  check_table_of<900>(rt);
  check_table_of<5000>(rt);
  CHECK(rt.submit(on_gpu, read_aligned{}, aligned_value{9}).get().value == 9);
}

TEST_CASE("many tasks of several types each run exactly once, in fewer batches") {
  tandem::runtime rt(test::on_device());
  const std::size_t n = test::scaled(50'000);
  auto counts = rt.alloc<int>(n);
  std::vector<tandem::task<std::uint64_t>> squares;
  test::gate start;
  const auto opened = rt.submit([&] { start.pass(); });
  for (std::size_t i = 0; i < n; ++i) {
    rt.submit(on_gpu.after(opened), test::increment{}, counts.slice(i, 1));
    squares.push_back(rt.submit(on_gpu, square{}, i));
  }
  start.open();
  rt.wait();
  CHECK(std::count(counts.begin(), counts.end(), 1) == n);
  std::size_t right = 0;
  for (std::size_t i = 0; i < n; ++i) right += squares[i].get() == i * i ? 1U : 0U;
  CHECK(right == n);
  CHECK(rt.stats().gpu_tasks == 2 * n);
  CHECK(rt.stats().batches < 2 * n);
}

TEST_CASE("results pass between the sides as arguments") {
  tandem::runtime rt(test::on_device());
  auto three = rt.submit([] { return 3; });
  auto nine = rt.submit(on_gpu, square{}, three);
  auto eighty_one = rt.submit(on_gpu, square{}, nine);
  CHECK(rt.submit([](std::uint64_t x) { return x + 1; }, eighty_one).get() == 82);
}

TEST_CASE("a task with one worker may wait for the device") {
  tandem::runtime rt(test::on_device(1));
  std::vector<tandem::task<std::uint64_t>> outer;
  outer.reserve(20);
  for (std::uint64_t i = 0; i < 20; ++i)
    outer.push_back(rt.submit([&rt, i] { return rt.submit(on_gpu, square{}, i).get(); }));
  for (std::uint64_t i = 0; i < 20; ++i) CHECK(outer[i].get() == i * i);
}

TEST_CASE("several threads may submit to the device at once") {
  tandem::runtime rt(test::on_device());
  const std::size_t rounds = test::scaled(2000);
  auto counts = rt.alloc<int>(4);
  std::vector<std::thread> threads;
  threads.reserve(counts.size());
  for (std::size_t t = 0; t < counts.size(); ++t) {
    threads.emplace_back([&, t] {
      for (std::size_t i = 0; i < rounds; ++i) {
        const auto task = rt.submit(on_gpu, test::increment{}, counts.slice(t, 1));
        if (i % 7 == t) task.get();
      }
    });
  }
  for (std::thread& each : threads) each.join();
  rt.wait();
  for (const int count : counts) CHECK(count == rounds);
}

TEST_CASE("a task that nobody waits for is still run, whenever the last lease ended") {
  tandem::runtime rt(test::on_device());
  for (std::size_t round = 0; round < test::scaled(1000); ++round) {
    const auto first = rt.submit(on_gpu, square{}, round);
    const auto second = rt.submit(on_gpu, square{}, 2);
    while (!first.done() || !second.done()) std::this_thread::yield();
    REQUIRE(first.get() == round * round);
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(200 + round * 7 % 200);
    while (std::chrono::steady_clock::now() < until) std::this_thread::yield();
  }
}

TEST_CASE("the device takes anywhere tasks while the cores are busy") {
  tandem::runtime rt(test::on_device(1));
  test::gate started;
  test::gate release;
  rt.submit([&] { started.open(), release.pass(); });
  started.pass();
  for (std::uint64_t i = 0; i < 5; ++i) CHECK(rt.submit(tandem::anywhere, square{}, i).get() == i * i);
  CHECK(rt.stats().gpu_tasks == 5);
  release.open();
}

TEST_CASE("TANDEM_PLACE forces anywhere tasks to one side") {
  for (const std::string side : {"cpu", "gpu"}) {
    const test::variable place("TANDEM_PLACE", side.c_str());
    tandem::runtime rt(test::on_device());
    for (int i = 0; i < 20; ++i) rt.submit(tandem::anywhere, square{}, i);
    rt.wait();
    CHECK(rt.stats().gpu_tasks == (side == "gpu" ? 20 : 0));
    CHECK(rt.stats().cpu_tasks == (side == "cpu" ? 20 : 0));
  }
}

TEST_CASE("one task type may be submitted from files with and without a GPU compiler") {
  const test::variable place("TANDEM_PLACE", "gpu");
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(2);
  test::fill_anywhere_from_host_file(rt, 1, x.slice(0, 1));
  rt.submit(tandem::anywhere, test::fill{}, 2, x.slice(1, 1));
  CHECK(rt.submit(on_gpu, test::sum{}, x).get() == 3);
  rt.wait();
  if (test::device() == "sim") return;  // which runs the host's code
  CHECK(rt.stats().cpu_tasks == 1);
  CHECK_MENTIONS(test::message_of([&] { test::fill_on_gpu_from_host_file(rt, 1, x); }), "tandem_enable_gpu");
}

TEST_CASE("two runtimes use the device at once, and one's task may follow the other's") {
  tandem::runtime first(test::on_device());
  tandem::runtime second(test::on_device());
  const auto four = first.submit(on_gpu, square{}, 2);
  CHECK(second.submit(on_gpu, square{}, four).get() == 16);
}
