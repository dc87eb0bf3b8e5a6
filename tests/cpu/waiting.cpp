// Promise 4: waiting inside tasks is safe.
#include "cpu/probes.hpp"

using tandem::in;
using tandem::on_cpu;
using tandem::out;
using test::message_of;

namespace {

std::size_t nest_by_get(tandem::runtime* rt, std::size_t levels) {
  return levels == 0 ? 0 : rt->submit(nest_by_get, rt, levels - 1).get() + 1;
}

void nest_by_wait(tandem::runtime* rt, std::size_t levels, std::size_t* unwound) {
  if (levels == 0) return;
  rt->submit(nest_by_wait, rt, levels - 1, unwound);
  rt->wait();
  ++*unwound;
}

// Lets tasks refer to a task that has not been submitted yet.
class late_handle {
 public:
  const tandem::task<void>& set(tandem::task<void> task) {
    task_ = std::move(task);
    known_.open();
    return task_;
  }
  const tandem::task<void>& get() const {
    known_.pass();
    return task_;
  }

 private:
  tandem::task<void> task_;
  test::gate known_;
};

void check_cycle(tandem::runtime& rt, const tandem::task<void>& task, const char* name) {
  const std::string message = message_of([&] { task.get(); });
  CHECK_MENTIONS(message, "cycle");
  CHECK_MENTIONS(message, name);
  test::untaken_errors(rt);
  CHECK(rt.submit([] { return 1; }).get() == 1);
}

thread_local int index_of_running_task = -1;

}  // namespace

TEST_CASE("100 tasks that each wait for a child, three levels deep, all finish") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::atomic<std::size_t> levels{0};
    for (int i = 0; i < 100; ++i) rt.submit([&] { levels += nest_by_get(&rt, 3); });
    rt.wait();
    CHECK(levels == 300);
  });
}

TEST_CASE("waits nest 100,000 deep") {
  test::with_each_pool([](tandem::runtime& rt) {
    constexpr std::size_t depth = test::sized(100'000);
    CHECK(nest_by_get(&rt, depth) == depth);
    std::size_t unwound = 0;
    rt.submit(nest_by_wait, &rt, depth, &unwound).get();
    CHECK(unwound == depth);
  });
}

TEST_CASE("a task may wait for one that is submitted after it, behind prerequisites") {
  test::with_each_pool([](tandem::runtime& rt) {
    auto x = rt.alloc<int>(1);
    late_handle later;
    const auto waiter = rt.submit([&] { return later.get().get(), x[0]; });
    for (int i = 0; i < 1000; ++i) rt.submit([](tandem::inout<int> count) { ++count[0]; }, x);
    later.set(rt.submit([](in<int>) {}, x));
    CHECK(waiter.get() == 1000);
  });
}

TEST_CASE("far more tasks than workers may be waiting at once") {
  test::with_each_pool([](tandem::runtime& rt) {
    test::hold held;
    const auto awaited = rt.submit(held.policy(), [] {});
    std::atomic<int> waiting{0};
    for (int i = 0; i < 300; ++i) rt.submit([&] { ++waiting, awaited.get(); });
    CHECK(test::eventually([&] { return waiting == 300; }));
    held.release();
    CHECK_NOTHROW(rt.wait());
  });
}

TEST_CASE("no unrelated task runs on a thread while its task waits for a loop") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::atomic<int> overwritten{0};
    const auto keep_index = [&](int index) {
      index_of_running_task = index;
      rt.for_each(100, [](std::size_t) { test::spin_for(std::chrono::microseconds(1)); }).get();
      if (index_of_running_task != index) ++overwritten;
    };
    for (int i = 0; i < 200; ++i) rt.submit(keep_index, i);
    rt.submit([&] {
      for (int i = 0; i < 200; ++i) rt.submit(keep_index, i);
    });
    rt.for_each(200, [&](std::size_t i) { keep_index(static_cast<int>(i)); });
    rt.wait();
    CHECK(overwritten == 0);
  });
}

TEST_CASE("a wait is not held up by a slow child that it does not need") {
  test::with_each_pool([](tandem::runtime& rt) {
    test::gate wait_is_over;
    const auto parent = [&] {
      const auto prerequisite = rt.submit([] { return 2; });
      const auto wanted = rt.submit([](int value) { return value + 1; }, prerequisite);
      rt.submit([&] { wait_is_over.pass(); });
      const int value = wanted.get();
      wait_is_over.open();
      return value;
    };
    CHECK(rt.submit(parent).get() == 3);
  });
}

TEST_CASE("a wait is not deadlocked by queued tasks that wait for the waiter") {
  test::with_each_pool([](tandem::runtime& rt) {
    test::hold held;
    const auto awaited = rt.submit(held.policy(), [] { return 1; });
    const auto waiter = rt.submit([&] { return awaited.get(); });
    std::atomic<int> started{0};
    std::atomic<int> total{0};
    for (int i = 0; i < 20; ++i) rt.submit([&] { ++started, total += waiter.get(); });
    CHECK(test::eventually([&] { return started == 20; }));
    held.release();
    rt.wait();
    CHECK(total == 20);
  });
}

TEST_CASE("a task that waits for itself gets an error that names it") {
  test::with_each_pool([](tandem::runtime& rt) {
    late_handle self;
    check_cycle(rt, self.set(rt.submit(on_cpu.named("narcissus"), [&] { self.get().get(); })), "narcissus");
  });
}

TEST_CASE("a task that waits for its parent gets an error that names it") {
  test::with_each_pool([](tandem::runtime& rt) {
    for (const bool parent_waits_too : {false, true}) {
      late_handle parent;
      const auto body = [&] {
        rt.submit(on_cpu.named("child"), [&] { parent.get().get(); });
        if (parent_waits_too) rt.wait();
      };
      check_cycle(rt, parent.set(rt.submit(body)), "child");
    }
  });
}

TEST_CASE("a child that is to run after its parent is refused") {
  test::with_each_pool([](tandem::runtime& rt) {
    late_handle parent;
    const auto body = [&] { rt.submit(on_cpu.named("child").after(parent.get()), [] {}); };
    check_cycle(rt, parent.set(rt.submit(body)), "child");
  });
}

TEST_CASE("tasks that wait for each other in a ring get an error") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::vector<late_handle> ring(3);
    for (std::size_t i = 0; i < ring.size(); ++i) {
      ring[i].set(rt.submit(on_cpu.named("link"), [&, i] { ring[(i + 1) % ring.size()].get().get(); }));
    }
    check_cycle(rt, ring[0].get(), "link");
  });
}

TEST_CASE("a task that waits for a reader of its own output gets an error") {
  test::with_each_pool([](tandem::runtime& rt) {
    auto x = rt.alloc<int>(1);
    late_handle reader;
    const auto writer = rt.submit(on_cpu.named("writer"), [&](out<int>) { reader.get().get(); }, x);
    reader.set(rt.submit([](in<int>) {}, x));
    check_cycle(rt, writer, "writer");
  });
}

TEST_CASE("a long wait is not mistaken for a cycle") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto slow = rt.submit([] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); });
    const auto waiter = rt.submit([&] { rt.submit([&] { slow.get(); }).get(); });
    CHECK_NOTHROW(rt.submit([&] { waiter.get(); }).get());
  });
}
