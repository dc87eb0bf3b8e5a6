// The destructors of a task's captures are application code, and may use the runtime. So may other runtimes.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <functional>
#include <memory>
#include <vector>

using tandem::on_gpu;

namespace {

std::shared_ptr<void> when_destroyed(std::function<void()> action) {
  return {nullptr, [action = std::move(action)](void*) { action(); }};
}

}  // namespace

TEST_CASE("a capture's destructor may submit while a waiter is running its task") {
  tandem::runtime rt(test::on_device(1));
  std::atomic<int> ran{0};
  const auto parent = [&] {
    rt.submit([kept = when_destroyed([&] { rt.submit([&] { ++ran; }); })] {});
    rt.wait();
  };
  rt.submit(parent).get();
  rt.wait();
  CHECK(ran == 1);
}

TEST_CASE("a capture's destructor may wait for the device, also when the device finishes the task's last child") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(2);
  long seen = 0;
  auto kept = when_destroyed([&] {
    const auto slow = rt.submit([] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
    seen = rt.submit(on_gpu.after(slow), test::sum{}, x).get();
  });
  rt.submit([&, kept = std::move(kept)] { rt.submit(on_gpu, test::fill{}, 4, x); }).get();
  CHECK(seen == 8);
}

TEST_CASE("a task may own the sharing of memory that it views") {
  tandem::runtime rt(test::on_device());
  std::vector<int> x(1);
  rt.submit([kept = rt.share(x)](tandem::out<int> y) { y[0] = 5; }, x);
  rt.wait();
  CHECK(x[0] == 5);
}

TEST_CASE("a dropped buffer lasts for the tasks of another runtime too") {
  tandem::runtime owner(test::on_device());
  tandem::runtime user(test::on_cores(1));
  test::gate start;
  auto x = owner.alloc<int>(1);
  x[0] = 7;
  const auto read = user.submit([&](tandem::in<int> y) { return start.pass(), y[0]; }, x);
  x = {};
  auto next = owner.alloc<int>(1);
  next[0] = 9;
  start.open();
  CHECK(read.get() == 7);
}

TEST_CASE("a task that joins in another runtime gives up its place in its own") {
  tandem::runtime first(test::on_cores(1));
  tandem::runtime second(test::on_cores(1));
  const auto outer = first.submit([&] {
    const auto child = first.submit([] { return 3; });
    int seen = 0;
    second.join([&] { seen = child.get(); }, [] {});
    return seen;
  });
  CHECK(outer.get() == 3);
}

TEST_CASE("children that wait for each other's parents are refused") {
  tandem::runtime rt(test::on_cores(2));
  test::gate known;
  test::gate first_has_submitted;
  tandem::task<void> second;
  const auto first = rt.submit([&] {
    known.pass();
    rt.submit(tandem::on_cpu.after(second), [] {});
    first_has_submitted.open();
  });
  std::string message;
  second = rt.submit([&] {
    first_has_submitted.pass();
    message = test::message_of([&] { rt.submit(tandem::on_cpu.after(first), [] {}); });
  });
  known.open();
  rt.wait();
  CHECK_MENTIONS(message, "cycle");
}
