// Promise 4: ready work gets a thread, whatever the other work does. Each test would hang otherwise.
#include "cpu/probes.hpp"

#include <tandem/actor.hpp>
#include <tandem/pipeline.hpp>

#include <set>

using tandem::inout;
using tandem::on_cpu;

namespace {

void repeat_until(tandem::runtime& rt, const std::atomic<bool>& stop, std::atomic<long>& steps) {
  rt.submit([&] {
    ++steps;
    if (!stop) repeat_until(rt, stop, steps);
  });
}

struct add_one {
  TANDEM_FN long operator()(long n) const { return n + 1; }
};

}  // namespace

TEST_CASE("a ready task gets its turn long before a chain ends") {
  tandem::runtime rt(test::on_cores(1));
  std::vector<int> links(1);
  test::gate start;
  int seen = 0;
  rt.submit([&](inout<int>) { start.pass(); }, links);
  for (int i = 0; i < 3000; ++i) rt.submit([](inout<int> count) { ++count[0]; }, links);
  rt.submit([&] { seen = links[0]; });
  start.open();
  rt.wait();
  CHECK(seen < 500);
}

TEST_CASE("a thread that goes from one short loop to the next takes a task that waits, too") {
  tandem::runtime rt({.threads = 2, .devices = "none"});
  const auto most_joined = [&] {
    const std::thread::id leader = std::this_thread::get_id();
    const auto is_joined = [&] {
      std::atomic<bool> joined = false;
      const auto step = [&](std::size_t) {
        for (int turn = 0; turn < 300; ++turn) asm volatile("");
        if (std::this_thread::get_id() != leader) joined.store(true, std::memory_order_relaxed);
      };
      rt.for_each(on_cpu, 128, step).get();
      return joined.load();
    };
    int most = 0;
    for (int round = 0; round < 100; ++round) {
      for (int loop = 0; loop < 10; ++loop) is_joined();
      const tandem::task<void> child = rt.submit([] {});
      int joined = 0;
      while (!child.done()) joined += is_joined() ? 1 : 0;
      most = std::max(most, joined);
    }
    return most;
  };
  CHECK(rt.submit(most_joined).get() < 100);
}

TEST_CASE("tasks that submit their next step for ever share one thread with each other and with new tasks") {
  std::atomic<bool> stop{false};
  std::atomic<long> first{0}, second{0};
  tandem::runtime rt(test::on_cores(1));
  rt.submit([&] {
    repeat_until(rt, stop, first);
    repeat_until(rt, stop, second);
  });
  CHECK(test::eventually([&] { return first > 1000 && second > 1000; }));
  const auto stopper = rt.submit([&] { stop = true; });
  CHECK(test::eventually([&] { return stopper.done(); }));
  stop = true;
}

TEST_CASE("quick sources that then wait for their own items do not hold every thread") {
  for (const unsigned threads : {1U, 2U}) {
    CAPTURE(threads);
    tandem::runtime rt({.threads = threads, .devices = "sim"});
    std::vector<std::atomic<long>> answers(threads);
    for (std::atomic<long>& answered : answers) {
      const auto source = [&answered, asked = 0L]() mutable -> std::optional<long> {
        if (asked % 200 == 0 && !test::eventually([&] { return answered == asked; })) return std::nullopt;
        return asked < 600 ? std::optional(asked++) : std::nullopt;
      };
      tandem::pipeline(rt, 16)
          .source(on_cpu, source)
          .parallel(tandem::on_gpu, add_one{})
          .serial(on_cpu, [&answered](long n) { answered = n; })
          .run();
    }
    rt.wait();
    for (const std::atomic<long>& answered : answers) CHECK(answered == 600);
  }
}

TEST_CASE("thousands of tasks send to one actor without a thread each") {
  for (const unsigned threads : {1U, 4U}) {
    CAPTURE(threads);
    tandem::runtime rt(test::on_cores(threads));
    constexpr std::size_t senders = test::sanitized ? 400 : 2000;
    std::set<std::thread::id> used;
    std::size_t handled = 0;
    const tandem::actor<std::thread::id> log(rt, [&](std::thread::id from) {
      test::spin_for(std::chrono::microseconds(10));
      used.insert(from);
      ++handled;
    });
    for (std::size_t i = 0; i < senders; ++i) rt.submit([&] { log.send(std::this_thread::get_id()); });
    rt.wait();
    log.wait();
    CHECK(handled == senders);
    if (!test::sanitized) CHECK(used.size() < senders / 4);
  }
}

TEST_CASE("an actor may wait for a task that is queued behind a crowd of its senders") {
  tandem::runtime rt(test::on_cores(2));
  test::gate go_on;
  int handled = 0;
  const tandem::actor<int> slow(rt, [&](int) { go_on.pass(), ++handled; }, {.inbox = 1});
  for (int i = 0; i < 45; ++i) rt.submit([&] { slow.send(0); });
  rt.submit([&] { go_on.open(); });
  rt.wait();
  slow.wait();
  CHECK(handled == 45);
}
