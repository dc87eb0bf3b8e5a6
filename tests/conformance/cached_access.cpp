// Cached memory is current for whoever reaches it: the application, tasks that capture it, children, joins and copies.
#include "conformance/cached.hpp"

#include <tandem/soa.hpp>

#include <vector>

using tandem::inout;
using tandem::on_gpu;
using test::cached_ones;
using test::increment;
using test::sum;

namespace {

struct sample {
  int key;
  float weight;
};

}  // namespace

TEST_SUITE_BEGIN("cached");

TEST_CASE("every way to reach cached memory on the host waits for the GPU's writes, and its own reach the GPU") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 16);
  const tandem::slice<int> older_than_the_tasks = x.slice(4, 8);
  const auto check = [&](auto reach) {
    rt.submit(on_gpu, test::fill{}, 2, x);
    int& sixth = reach();
    CHECK(sixth == 2);
    sixth = 12;
    CHECK(rt.submit(on_gpu, sum{}, x).get() == 42);
    reach() = 22;  // which the GPU has only read
    CHECK(rt.submit(on_gpu, sum{}, x).get() == 52);
  };
  check([&]() -> int& { return x[5]; });
  check([&]() -> int& { return x.data()[5]; });
  check([&]() -> int& { return x.begin()[5]; });
  check([&]() -> int& { return x.end()[-11]; });
  check([&]() -> int& { return older_than_the_tasks[1]; });
  check([&]() -> int& { return older_than_the_tasks.slice(1, 2).front(); });
  check([&]() -> int& { return inout<int>(x)[5]; });
  check([&]() -> int& { return tandem::as_2d(x, 4, 4).tile(1, 1, 2, 2)(0, 0); });
  check([&]() -> int& { return tandem::as_2d(x, 4, 4).row(1)[1]; });
  check([&]() -> int& { return tandem::inout2d<int>(tandem::as_2d(x, 4, 4))(1, 1); });
}

TEST_CASE("the rows and columns of a cached soa are current on the host") {
  tandem::runtime rt(test::on_device());
  tandem::soa<sample> all(rt, 4, tandem::memory::cached);
  const tandem::slice<int> keys = all.column(&sample::key);
  rt.submit(on_gpu, increment{}, keys);
  CHECK(all[3].key == 1);
  all.set(0, {.key = 10, .weight = 1});
  rt.submit(on_gpu, increment{}, keys);
  CHECK(test::sum_by_hand(keys) == 17);
}

TEST_CASE("reading const cached memory leaves the GPU's copy valid, and a slice fetches only itself") {
  tandem::runtime rt(test::on_device());
  test::traffic moved(rt);
  auto x = rt.alloc<int>(100, tandem::memory::cached);
  rt.submit(on_gpu, increment{}, x);
  CHECK(moved.ints() == 0);  // zeros are not uploaded
  CHECK(std::as_const(x).slice(10, 5)[0] == 1);
  CHECK(moved.ints() == 5);
  CHECK(std::as_const(x)[50] == 1);
  CHECK(rt.submit(on_gpu, sum{}, x).get() == 100);
  CHECK(moved.ints() == 95);
}

TEST_CASE("passing cached memory on waits for nothing, nor does reaching a part that no task views") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 16), y = cached_ones(rt, 8);
  const tandem::slice<int> held = x.slice(0, 8);
  test::gate gate;
  rt.submit([&](inout<int>) { gate.pass(); }, held);
  rt.submit(on_gpu, increment{}, held);
  rt.submit([](tandem::list<tandem::in<int>>, tandem::in2d<int>) {}, std::vector{held}, tandem::as_2d(held, 2, 4));
  rt.for_each(2, [](std::size_t, tandem::in<int>) {}, tandem::tiled(held, 4));
  rt.copy(held, y);
  x[12] = 5;
  gate.open();
  CHECK(test::sum_by_hand(x) + test::sum_by_hand(y) == 28 + 16);
}

TEST_CASE("reaching cached memory throws the error of the task that should have written it") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 4);
  rt.submit([](tandem::out<int>) { tandem::fail("no input"); }, x);
  CHECK_MENTIONS(test::message_of([&] { return x[0]; }), "no input");
  CHECK(x[0] == 1);
}

TEST_CASE("more cached buffers than a word has bits each stay current") {
  tandem::runtime rt(test::on_device());
  std::vector<tandem::buffer<int>> all;
  for (int i = 0; i < 70; ++i) rt.submit(on_gpu, test::fill{}, i, all.emplace_back(cached_ones(rt, 1)));
  for (int i = 0; const tandem::buffer<int>& each : all) CHECK(each[0] == i++);
}

TEST_CASE("a loop on the cores that captures cached memory sees the GPU's writes, and the GPU sees its") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 1000);
  rt.submit(on_gpu, increment{}, x);
  rt.for_each(x.size(), [&](std::size_t i) { x[i] *= 3; }).get();
  CHECK(rt.submit(on_gpu, sum{}, x).get() == 6000);
}

TEST_CASE("the branches of a join use the GPU's copy") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 100);
  rt.submit(on_gpu, increment{}, x);
  rt.join([&] { rt.submit(on_gpu, increment{}, x.slice(0, 50)); },
          [&] { rt.submit(on_gpu, increment{}, x.slice(50, 50)); });
  CHECK(rt.submit(on_gpu, sum{}, x).get() == 300);
  CHECK(test::traffic(rt).ints() == 100);
}

TEST_CASE("a chain of children uses the GPU's copy, and their parent's view is current once it has waited") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 100);
  const auto parent = [&](inout<int> all) {
    for (int step = 0; step < 9; ++step) rt.submit(on_gpu, increment{}, all);
    CHECK(rt.submit(on_gpu, test::address_of{}, all).get() != all.data());
    CHECK(all[0] == 10);
    all[0] = 110;
    rt.submit(on_gpu, increment{}, all);
  };
  rt.submit(parent, x);
  CHECK(test::sum_by_hand(x) == 1200);
  CHECK(test::traffic(rt).ints() == 400);
}

TEST_CASE("children that only read share one upload with each other and with tasks from outside") {
  tandem::runtime rt(test::on_device());
  auto table = cached_ones(rt, 100);
  for (int round = 0; round < 3; ++round) {
    CHECK(rt.submit([&](tandem::in<int> all) { return rt.submit(on_gpu, sum{}, all).get(); }, table).get() == 100);
  }
  CHECK(test::traffic(rt).ints() == 100);
  CHECK(rt.submit(on_gpu, sum{}, table).get() == 100);
  CHECK(rt.stats().bytes_copied == 100 * sizeof(int));
}

TEST_CASE("a task's own cached buffer stays on the GPU between waits, until the task reaches for it") {
  tandem::runtime rt(test::on_device());
  const auto solve = [&] {
    auto x = rt.alloc<int>(100, tandem::memory::cached);
    for (int step = 0; step < 5; ++step) rt.submit(on_gpu, increment{}, x).get();
    CHECK(rt.stats().bytes_copied == 0);
    rt.submit(on_gpu, increment{}, x);
    x[0] += 100;
    return rt.submit(on_gpu, sum{}, x).get();
  };
  CHECK(rt.submit(solve).get() == 700);
}

TEST_CASE("runtime::copy uses the GPU's copies where that spares the bus") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(100, tandem::memory::cached), y = rt.alloc<int>(100, tandem::memory::cached);
  auto between = rt.alloc<int>(100, tandem::memory::device);
  std::vector<int> result(100);
  rt.submit(on_gpu, increment{}, x);
  rt.copy(x, between);
  rt.copy(between, y);
  rt.submit(on_gpu, increment{}, y);
  rt.copy(y, result);
  CHECK(test::traffic(rt).ints() == 300);  // the three copies themselves
  CHECK(result == std::vector(100, 2));
}

TEST_CASE("a copy into a buffer that the GPU has mostly written goes there, though the host has written a little") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(100, tandem::memory::cached);
  const std::vector<int> threes(100, 3);
  rt.submit(on_gpu, increment{}, x);
  x.slice(0, 2)[0] = 7;
  rt.copy(threes, x).get();
  const std::uint64_t before = rt.stats().bytes_copied;
  CHECK(rt.submit(on_gpu, sum{}, x).get() == 300);
  CHECK(rt.stats().bytes_copied == before);
}

TEST_CASE("a temporary on the GPU is zeroed, though it reuses the memory of the last") {
  tandem::runtime rt(test::on_device());
  for (const tandem::memory kind : {tandem::memory::cached, tandem::memory::device}) {
    const int* first = nullptr;
    for (int round = 0; round < 3; ++round) {
      auto x = rt.alloc<int>(256, kind);
      rt.submit(on_gpu, increment{}, x);
      const int* const address = rt.submit(on_gpu, test::address_of{}, x).get();
      CHECK(address == (round == 0 ? first = address : first));
      CHECK(rt.submit(on_gpu, sum{}, x).get() == 256);
      rt.wait();
    }
  }
}

TEST_CASE("what another runtime's task wrote in a new cached buffer reaches the GPU") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(10, tandem::memory::cached);
  tandem::runtime(test::on_cores(1)).submit(test::fill{}, 3, x).get();
  CHECK(rt.submit(on_gpu, sum{}, x).get() == 30);
}

TEST_SUITE_END();
