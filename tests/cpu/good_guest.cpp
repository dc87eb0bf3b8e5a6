// Promise 8: what a runtime takes from the process and the machine.
#include "cpu/probes.hpp"
#include "support/tasks.hpp"

#include <sched.h>

#include <ctime>
#include <filesystem>

using namespace std::chrono_literals;

namespace {

// Whether the process comes to use under 2% of one CPU. A thread that spins or polls uses far more.
bool falls_silent() {
  return test::eventually([] {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(150ms);
    return std::clock() - before < CLOCKS_PER_SEC * 3 / 1000;
  });
}

long entries_in(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

cpu_set_t own_mask() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  return mask;
}

// Every `stride`th of the allowed CPUs, counting down from the last.
cpu_set_t thinned(cpu_set_t mask, std::size_t stride) {
  std::size_t seen = 0;
  for (std::size_t cpu = CPU_SETSIZE; cpu-- > 0;) {
    if (CPU_ISSET(cpu, &mask) && seen++ % stride != 0) CPU_CLR(cpu, &mask);
  }
  return mask;
}

std::unique_ptr<tandem::runtime> make_runtime_under(const cpu_set_t& mask, unsigned threads) {
  std::unique_ptr<tandem::runtime> made;
  std::thread([&] {
    sched_setaffinity(0, sizeof mask, &mask);
    made = std::make_unique<tandem::runtime>(test::on_cores(threads));
  }).join();
  return made;
}

bool runs_within(const cpu_set_t& mask) {
  cpu_set_t both = own_mask();
  CPU_OR(&both, &both, &mask);
  return CPU_EQUAL(&both, &mask);
}

}  // namespace

TEST_CASE("an idle runtime uses no CPU") {
  test::with_each_pool([](tandem::runtime& rt) {
    rt.for_each(1000, [&](std::size_t) { rt.submit([] { test::spin_for(10us); }).get(); }).get();
    CHECK(falls_silent());
  });
}

TEST_CASE("an idle runtime uses no CPU after work on a device") {
  tandem::runtime rt({.threads = 2, .devices = "sim"});
  auto x = rt.alloc<int>(1);
  rt.submit(tandem::on_gpu, test::increment{}, x).get();
  CHECK(falls_silent());
}

TEST_CASE("threads that wait for a task use no CPU") {
  tandem::runtime rt(test::on_cores(2));
  test::hold held;
  const auto awaited = rt.submit(held.policy(), [] {});
  rt.submit([&] { awaited.get(); });
  std::thread by_get([&] { awaited.get(); });
  std::thread by_wait([&] { rt.wait(); });
  CHECK(falls_silent());
  held.release();
  by_get.join();
  by_wait.join();
}

TEST_CASE("the pool fits the affinity mask") {
  CHECK(make_runtime_under(thinned(own_mask(), CPU_SETSIZE), 0)->threads() == 1);
  const cpu_set_t sparse = thinned(own_mask(), 2);
  const unsigned threads = make_runtime_under(sparse, 0)->threads();
  CHECK(threads >= 1);
  CHECK(threads <= static_cast<unsigned>(CPU_COUNT(&sparse)));
}

TEST_CASE("no worker leaves the mask that the runtime was made under, whoever submits") {
  const cpu_set_t sparse = thinned(own_mask(), 2);
  const auto rt = make_runtime_under(sparse, 8);
  std::atomic<int> strays{0};
  for (int i = 0; i < 64; ++i) rt->submit([&] { test::dawdle(), strays += runs_within(sparse) ? 0 : 1; });
  rt->wait();
  CHECK(strays == 0);
}

TEST_CASE("a runtime leaves its caller's mask alone") {
  const cpu_set_t before = own_mask();
  tandem::runtime rt(test::on_cores(8));
  rt.join(test::dawdle, test::dawdle);
  const cpu_set_t after = own_mask();
  CHECK(CPU_EQUAL(&before, &after));
}

TEST_CASE("as many tasks run at once as there are threads, and no more") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::atomic<unsigned> started{0};
    test::gate finish;
    for (int i = 0; i < 20; ++i) rt.submit([&] { ++started, finish.pass(); });
    CHECK(test::eventually([&] { return started >= rt.threads(); }));
    test::dawdle();
    CHECK(started == rt.threads());
    finish.open();
    rt.wait();
  });
}

TEST_CASE("1,000 runtimes leave no thread, file or memory behind") {
  const auto use_one = [](unsigned threads) {
    tandem::runtime rt(test::on_cores(threads));
    auto x = rt.alloc<int>(100'000);
    rt.submit(test::fill{}, 1, x);
    rt.for_each(100, [](std::size_t, tandem::in<int>) {}, x);
  };
  use_one(8);
  const long threads = entries_in("/proc/self/task");
  const long files = entries_in("/proc/self/fd");
  const long megabytes = test::resident_megabytes();
  for (unsigned i = 0; i < test::sized(1000); ++i) use_one(1 + i % 8);
  CHECK(test::eventually([&] { return entries_in("/proc/self/task") <= threads; }));
  CHECK(entries_in("/proc/self/fd") == files);
  if (!test::sanitized) CHECK(test::resident_megabytes() - megabytes < 16);
}
