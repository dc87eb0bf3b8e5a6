#include "tbb/arenas.hpp"

#include <oneapi/tbb/task_group.h>

namespace {

using namespace test;

int fib_by_waiting(tandem::runtime& rt, int n) {
  if (n < 2) return n;
  const auto first = rt.submit(fib_by_waiting, std::ref(rt), n - 1);
  const auto second = rt.submit(fib_by_waiting, std::ref(rt), n - 2);
  return first.get() + second.get();
}

}  // namespace

TEST_CASE("every kind of wait is safe in every arena") {
  with_each_arena([](tandem::runtime& rt) {
    CHECK(rt.submit(fib_by_waiting, std::ref(rt), 12).get() == 144);

    // Each waits for one that is queued behind it, and that it cannot run itself.
    std::vector<tandem::event<int>> values;
    for (int i = 0; i <= 12; ++i) values.emplace_back(rt);
    for (int i = 0; i < 12; ++i) rt.submit([&, i] { values[i].complete(values[i + 1].task().get() + 1); });
    rt.submit([&] { values[12].complete(0); });
    CHECK(values[0].task().get() == 12);

    const tandem::group some;
    std::atomic<int> ran{0};
    rt.submit(tandem::on_cpu.within(some), [&] { rt.join([&] { ++ran; }, [&] { ++ran; }); });
    some.wait();
    rt.join([&] { rt.submit([&] { ++ran; }); }, [&] { ++ran; });
    CHECK(ran == 4);
    rt.submit([] { dawdle(); });  // for the destructor
  });
}

TEST_CASE("a wait is not held up by an unrelated task") {
  with_each_arena([](tandem::runtime& rt) {
    const tandem::event<> after_the_wait(rt);
    const auto unrelated = rt.submit([&] { after_the_wait.task().get(); });
    CHECK(rt.submit([] { return 1; }).get() == 1);
    after_the_wait.complete();
    unrelated.get();
  });
}

TEST_CASE("a wait ends even if every seat is taken by something that waits for it") {
  tbb::task_arena arena(2, 2);
  tandem::runtime rt(hosted_by(arena));
  gate finished;
  std::atomic<int> seated{0};
  const auto sit = [&] { arena.execute([&] { ++seated, finished.pass(); }); };
  const std::jthread first(sit), second(sit);
  CHECK(eventually([&] { return seated == 2; }));
  CHECK(rt.submit([] { return 1; }).get() == 1);
  finished.open();
}

TEST_CASE("two runtimes in one arena may wait for each other's tasks") {
  tbb::task_arena arena(2, 2);
  tandem::runtime one(hosted_by(arena)), other(hosted_by(arena));
  CHECK(one.submit([&] { return other.submit([] { return 5; }).get(); }).get() == 5);
}

TEST_CASE("one of TBB's waits is not held up by a task that waits for what follows it") {
  for (const unsigned reserved : {1U, 2U}) {
    tbb::task_arena arena(2, reserved);
    tandem::runtime rt(hosted_by(arena));
    const tandem::event<> after_the_wait(rt);
    arena.execute([&] {
      tbb::task_group group;
      tbb::task_handle unfinished = group.defer([] {});
      std::atomic<int> started{0};
      for (int i = 0; i < 4; ++i) rt.submit([&] { ++started, after_the_wait.task().get(); });
      const std::jthread finisher([&] {
        CHECK(eventually([&] { return started == 4; }));
        unfinished = {};
      });
      group.wait();
      after_the_wait.complete();
    });
    rt.wait();
  }
}

TEST_CASE("a runtime can be destroyed from the only seat while another thread waits outside") {
  tbb::task_arena arena(1, 0);
  arena.execute([&] {
    tandem::runtime rt(hosted_by(arena));
    std::jthread([&] { CHECK(rt.submit([] { return 1; }).get() == 1); }).join();
  });
}

TEST_CASE("every iteration of a TBB loop may wait for a task that needs another task") {
  with_each_arena([](tandem::runtime& rt) {
    std::atomic<int> count{0};
    tbb::parallel_for(0, 2000, [&](int i) {
      const auto first = rt.submit([&] { ++count; });
      i % 2 == 0 ? first.get() : rt.submit(tandem::on_cpu.after(first), [] {}).get();
    });
    CHECK(count == 2000);
  });
}

TEST_CASE("a submitter at the limit of pending tasks lends its place") {
  const tbb::global_control plenty(parallelism, 2);
  tbb::task_arena arena(2);
  tandem::runtime rt(hosted_by(arena));
  gate submitted;
  std::atomic<bool> busy{false};
  arena.enqueue([&] { busy = true, submitted.pass(), busy = false; });
  CHECK(eventually([&] { return busy.load(); }));
  std::atomic<int> ran{0};
  for (int i = 0; i < 300'000; ++i) rt.submit([&] { ++ran; });
  CHECK(ran > 0);
  submitted.open();
  rt.wait();
  CHECK(eventually([&] { return !busy; }));
}
