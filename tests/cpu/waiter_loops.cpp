// A loop that its submitter may run while it waits, beside other work.
#include "support/support.hpp"

#include <tandem/algorithm.hpp>

#include <future>
#include <vector>

TEST_CASE("a wait for everything does not run a loop that was submitted after it began") {
  tandem::runtime rt(test::on_cores(2));
  auto x = rt.alloc<int>(1);
  test::gate started, submitted, returned;
  const auto first = [&](std::size_t, tandem::inout<int> cell) {
    started.open();
    submitted.pass();
    cell[0] = 1;
  };
  const auto second = [&](std::size_t, tandem::inout<int> cell) {
    returned.pass();
    cell[0] *= 2;
  };
  const auto waiter = std::this_thread::get_id();
  std::atomic<bool> runs_in_wait{false};
  std::thread other([&] {
    started.pass();
    if (runs_in_wait) rt.for_each(1, second, x);
    submitted.open();
  });
  rt.for_each(
      1,
      [&](std::size_t i, tandem::inout<int> cell) {
        runs_in_wait = std::this_thread::get_id() == waiter;  // a worker may have been quicker
        first(i, cell);
      },
      x);
  rt.wait();
  returned.open();
  other.join();
  rt.wait();
  CHECK(x[0] == (runs_in_wait ? 2 : 1));
}

TEST_CASE("a loop that its submitter does not take back gets its turn beside a long chain") {
  tandem::runtime rt(test::on_cores(1));
  auto links = rt.alloc<int>(1);
  test::gate started, go;
  rt.submit(
      [&](tandem::inout<int>) {
        started.open();
        go.pass();
      },
      links);
  for (int i = 0; i < 2000; ++i) rt.submit([](tandem::inout<int> count) { ++count[0]; }, links);
  started.pass();
  int links_before = -1;
  const tandem::group beside;
  rt.for_each(tandem::on_cpu.within(beside), 1, [&](std::size_t) { links_before = links[0]; });
  go.open();
  beside.wait();
  rt.wait();
  CHECK(links_before < 1000);
}

TEST_CASE("the predicate of copy_if may wait for a task") {
  tandem::runtime rt(test::on_cores(1));
  std::vector<int> from(200'000), to(from.size());
  from[0] = 1;
  auto x = rt.alloc<int>(1);
  test::gate started, ready;
  tandem::task<int> table;
  const auto kept = tandem::copy_if(rt, from, to, [&](int value) {
    if (value == 0) return false;
    started.open();
    ready.pass();
    return table.get() == 7;
  });
  started.pass();
  rt.submit([](tandem::out<int> cell) { cell[0] = 7; }, x);
  table = rt.submit([](tandem::in<int> cell) { return cell[0]; }, x);
  ready.open();
  CHECK(kept.get() == 1);
}

TEST_CASE("a task gets a free core while a loop that used to be short holds another thread") {
  using namespace std::chrono_literals;
  tandem::runtime rt(test::on_cores(3));
  for (int round = 0; round < 10; ++round) {
    test::gate held;
    std::promise<void> task_ran;
    std::atomic<bool> holds{false}, waited_in_vain{false};
    const auto iteration = [&, leader = std::this_thread::get_id()](std::size_t) {
      for (const auto until = std::chrono::steady_clock::now() + 1us; std::chrono::steady_clock::now() < until;) {}
      if (std::this_thread::get_id() == leader || !holds || !holds.exchange(false)) return;
      held.open();
      waited_in_vain = task_ran.get_future().wait_for(20s) != std::future_status::ready;
    };
    std::thread other([&] {
      held.pass();
      std::this_thread::sleep_for(2ms);  // for the idle threads to fall asleep
      rt.submit([&] { task_ran.set_value(); });
    });
    for (int i = 0; i < 100; ++i) rt.for_each(60, iteration).get();
    holds = true;
    for (int i = 0; i < 100 && holds; ++i) rt.for_each(60, iteration).get();
    held.open();
    other.join();
    rt.wait();
    REQUIRE(!waited_in_vain);
  }
}
