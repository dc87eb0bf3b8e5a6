#include "support/support.hpp"

#include <algorithm>
#include <string>
#include <vector>

using tandem::on_cpu;
using tandem::priority;

namespace {

// With one worker, held until everything is queued, the order of running is the scheduler's choice alone.
template <class Submit>
std::string order_of(Submit submit) {
  std::string order;
  tandem::runtime rt(test::on_cores(1));
  test::gate started;
  test::gate release;
  rt.submit([&] { started.open(), release.pass(); });
  started.pass();
  submit(rt, [&](char letter) { return [&order, letter] { order += letter; }; });
  release.open();
  rt.wait();
  return order;
}

}  // namespace

TEST_CASE("ready tasks start by priority, and in order within one") {
  const std::string order = order_of([](tandem::runtime& rt, auto note) {
    for (const char letter : {'x', 'y'}) rt.submit(on_cpu.priority(priority::low), note(letter));
    for (const char letter : {'m', 'n'}) rt.submit(note(letter));
    for (const char letter : {'a', 'b'}) rt.submit(on_cpu.priority(priority::high), note(letter));
  });
  CHECK(order == "abmnxy");
}

TEST_CASE("a high task and its descendants overtake ten thousand queued ones") {
  for (const priority queued : {priority::low, priority::normal}) {
    const std::string order = order_of([&](tandem::runtime& rt, auto note) {
      for (int i = 0; i < 10'000; ++i) rt.submit(on_cpu.priority(queued), note('.'));
      rt.submit(on_cpu.priority(priority::high), [&rt, note] {
        for (int i = 0; i < 5; ++i) rt.submit([&rt, note] { rt.submit(note('h')), rt.wait(); });
      });
    });
    CHECK(order.substr(0, 6) == "hhhhh.");
  }
}

TEST_CASE("children inherit a low priority unless they set their own") {
  const std::string order = order_of([](tandem::runtime& rt, auto note) {
    rt.submit(on_cpu.priority(priority::low), [&rt, note] {
      rt.submit(on_cpu.priority(priority::normal), note('n'));
      rt.submit(note('l'));
    });
  });
  CHECK(order == "nl");
}

TEST_CASE("a high task interrupts a chain of normal ones") {
  std::vector<int> link(1);
  const std::string order = order_of([&](tandem::runtime& rt, auto note) {
    const auto head = rt.submit([](tandem::inout<int>) {}, link);
    for (int i = 0; i < 3; ++i) rt.submit([step = note('.')](tandem::inout<int>) { step(); }, link);
    rt.submit(on_cpu.priority(priority::high).after(head), note('h'));
  });
  CHECK(order == "h...");
}

TEST_CASE("priority never overrides a dependency") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::vector<long> x{0};
    long expected = 0;
    for (int i = 0; i < 3000; ++i) {
      rt.submit(
          on_cpu.priority(static_cast<priority>(i % 3 - 1)),
          [i](tandem::inout<long> v) { v[0] = (v[0] * 3 + i) % 1009; }, x);
      expected = (expected * 3 + i) % 1009;
    }
    rt.wait();
    CHECK(x[0] == expected);
  });
}
