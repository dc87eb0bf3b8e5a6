#include "tbb/arenas.hpp"

#include <oneapi/tbb/task_scheduler_observer.h>

namespace {

using namespace test;

// Counts the threads that are in a piece of work at once.
class crowd {
 public:
  void work() {
    const int now = ++inside_;
    for (int seen = most_; seen < now && !most_.compare_exchange_weak(seen, now);) {}
    std::this_thread::sleep_for(200us);
    --inside_;
  }
  int most() const { return most_; }

 private:
  std::atomic<int> inside_{0}, most_{0};
};

thread_local bool is_in_arena = false;

struct doorman : tbb::task_scheduler_observer {
  explicit doorman(tbb::task_arena& arena) : task_scheduler_observer(arena) { observe(); }
  ~doorman() override { observe(false); }
  void on_scheduler_entry(bool) override { is_in_arena = true; }
  void on_scheduler_exit(bool) override { is_in_arena = false; }
};

}  // namespace

TEST_CASE("tasks run inside the arena, in every one of its seats") {
  const tbb::global_control plenty(parallelism, 8);
  tbb::task_arena arena(3);
  const doorman watching(arena);
  tandem::runtime rt(hosted_by(arena));
  CHECK(rt.threads() == 3);
  std::atomic<int> arrived{0};
  std::array<std::atomic<int>, 3> in_seat{};
  for (int i = 0; i < 3; ++i) {
    rt.submit([&] {
      ++arrived;
      if (eventually([&] { return arrived == 3; }) && is_in_arena)
        ++in_seat.at(tbb::this_task_arena::current_thread_index());
    });
  }
  rt.wait();
  for (const std::atomic<int>& each : in_seat) CHECK(each == 1);
}

TEST_CASE("tasks run while nobody waits for them") {
  const tbb::global_control plenty(parallelism, 2);
  for (const auto& [seats, reserved] : {std::pair(1, 1U), {2, 1U}, {2, 2U}}) {
    tbb::task_arena arena(seats, reserved);
    tandem::runtime rt(hosted_by(arena));
    const auto task = rt.submit([] {});
    CHECK(eventually([&] { return task.done(); }));
  }
}

TEST_CASE("no more threads work at once than the arena and global_control allow, whichever library they work for") {
  for (const auto& [seats, allowed] : {std::pair(1, 8), {2, 8}, {8, 1}, {8, 3}}) {
    CAPTURE(std::to_string(seats) + " seats, " + std::to_string(allowed) + " allowed");
    tbb::task_arena arena(seats);
    tandem::runtime rt(hosted_by(arena));
    const tbb::global_control limit(parallelism, allowed);
    crowd all;
    const auto work = [&](std::size_t) { all.work(); };
    const auto in_tbb = [&](std::size_t) { tbb::parallel_for(0, 8, work); };
    for (int round = 0; round < 3; ++round) {
      for (int i = 0; i < 40; ++i) rt.submit(work, i);
      rt.wait();
      arena.execute([&] { in_tbb(0); });
      for (int i = 0; i < 5; ++i) rt.submit(in_tbb, i);
      rt.wait();
    }
    CHECK(all.most() <= std::min(seats, allowed));
  }
}

TEST_CASE("a limit that is set while tasks keep coming takes hold") {
  const tbb::global_control plenty(parallelism, 4);
  tbb::task_arena arena(4);
  tandem::runtime rt(hosted_by(arena));
  crowd before, after;
  std::atomic<crowd*> counting{&before};
  const tandem::group all;
  for (int i = 0; i < 50'000; ++i) rt.submit(tandem::on_cpu.within(all), [&] { counting.load()->work(); });
  CHECK(eventually([&] { return before.most() > 1; }));
  const tbb::global_control one(parallelism, 1);
  std::this_thread::sleep_for(300ms);
  counting = &after;
  CHECK_FALSE(all.wait_for(50ms));
  all.cancel();
  CHECK_THROWS_AS(all.wait(), tandem::cancelled);
  CHECK(after.most() == 1);
}

TEST_CASE("each library's loops nest in the other's, and pass their exceptions on") {
  with_each_arena([](tandem::runtime& rt) {
    std::atomic<int> leaves{0};
    const auto in_tbb = [&](std::size_t) { tbb::parallel_for(0, 6, [&](int) { ++leaves; }); };
    tbb::parallel_for(0, 10, [&](int) { rt.for_each(5, in_tbb).get(); });
    CHECK(leaves == 10 * 5 * 6);

    const auto throwing = rt.submit([] { tbb::parallel_for(0, 6, [](int) { throw mishap("inner"); }); });
    CHECK(message_of<mishap>([&] { tbb::parallel_for(0, 2, [&](int) { throwing.get(); }); }) == "inner");
  });
}

TEST_CASE("a task that waits for a TBB loop runs none of another loop's iterations") {
  const tbb::global_control plenty(parallelism, 4);
  tbb::task_arena arena(4);
  tandem::runtime rt(hosted_by(arena));
  static thread_local int depth_in_tandem = 0;
  std::atomic<int> strays{0};
  const auto inner = [] {
    ++depth_in_tandem;
    tbb::parallel_for(0, 4, [](int i) { std::this_thread::sleep_for(i * 100us); });
    --depth_in_tandem;
  };
  const auto outer = [&](int i) {
    strays += depth_in_tandem;
    i % 2 == 0 ? rt.join(inner, inner) : void(rt.submit(inner));
  };
  for (int round = 0; round < 10; ++round) arena.execute([&] { tbb::parallel_for(0, 16, outer); });
  rt.wait();
  CHECK(strays == 0);
}

TEST_CASE("an idle runtime leaves the arena's threads asleep") {
  const tbb::global_control plenty(parallelism, 4);
  tbb::task_arena arena(2);
  tandem::runtime rt(hosted_by(arena));
  rt.for_each(1000, [](std::size_t) {}).get();
  std::this_thread::sleep_for(100ms);
  const std::clock_t used = std::clock();
  std::this_thread::sleep_for(200ms);
  CHECK(std::clock() - used < CLOCKS_PER_SEC / 20);
}

TEST_CASE("a thread's implicit arena can be the host, and the task_arena object may go before the runtime") {
  const auto options = [] {
    tbb::task_arena implicit{tbb::task_arena::attach()};
    return hosted_by(implicit);
  };
  tbb::parallel_for(0, 2, [](int) {});
  tandem::runtime rt(options());
  CHECK(rt.threads() == tbb::this_task_arena::max_concurrency());
  CHECK(rt.reduce(100, std::size_t{0}, std::plus<>{}, [](std::size_t i) { return i; }).get() == 4950);
}

TEST_CASE("cancelling a TBB loop does not cut short the TBB loop of a task that it waits for") {
  with_each_arena([](tandem::runtime& rt) {
    std::atomic<int> leaves{0};
    tbb::task_group_context outer;
    const auto body = [&](int) {
      outer.cancel_group_execution();
      rt.submit([&] { tbb::parallel_for(0, 50, [&](int) { ++leaves; }); }).get();
    };
    tbb::parallel_for(0, 1, body, outer);
    CHECK(leaves == 50);
  });
}

TEST_CASE("no result outlives both its handles and the runtime") {
  const auto token = std::make_shared<int>();
  with_each_arena([&](tandem::runtime& rt) {
    const auto inner = [&] { return std::shared_ptr(token); };
    for (int i = 0; i < 10; ++i) {
      const auto task = rt.submit(inner);
      task.get();
    }
  });
  CHECK(token.use_count() == 1);
}
