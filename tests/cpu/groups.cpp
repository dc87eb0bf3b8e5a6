#include "support/support.hpp"

#include <memory>
#include <vector>

using namespace std::chrono_literals;
using tandem::on_cpu;

namespace {

// Keeps a task of the group running until it is opened.
struct holder {
  test::gate started, release;

  template <class Policy>
  tandem::task<int> submit(tandem::runtime& rt, const Policy& policy) {
    auto held = rt.submit(policy, [this] { return started.open(), release.pass(), 7; });
    started.pass();
    return held;
  }
};

}  // namespace

TEST_CASE("a group waits for its own tasks and their descendants, and for no others") {
  tandem::runtime rt(test::on_cores(3));
  holder outsider;
  const auto other = outsider.submit(rt, on_cpu);
  const tandem::group members;
  std::atomic<int> ran{0};
  for (int i = 0; i < 100; ++i) rt.submit(on_cpu.within(members), [&] { rt.submit([&] { ++ran; }); });
  members.wait();
  CHECK(ran == 100);
  CHECK_FALSE(other.done());
  outsider.release.open();
}

TEST_CASE("a task waits for a group of its children, with any number of workers") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto count = [&] {
      const tandem::group children;
      std::atomic<int> ran{0};
      for (int i = 0; i < 50; ++i) rt.submit(on_cpu.within(children), [&] { ++ran; });
      children.wait();
      return ran.load();
    };
    CHECK(rt.submit(count).get() == 50);
  });
}

TEST_CASE("a wait with a time-out gives up while a task runs, and succeeds later") {
  tandem::runtime rt(test::on_cores(1));
  const tandem::group members;
  CHECK(members.wait_for(0s));
  holder running;
  running.submit(rt, on_cpu.within(members));
  CHECK_FALSE(members.wait_for(-1s));
  CHECK_FALSE(members.wait_for(2ms));
  running.release.open();
  CHECK(members.wait_for(std::chrono::hours::max()));
}

TEST_CASE("a wait with a time-out inside the only worker lets the group run") {
  tandem::runtime rt(test::on_cores(1));
  const auto parent = [&] {
    const tandem::group children;
    rt.submit(on_cpu.within(children), [] {});
    return children.wait_for(60s);
  };
  CHECK(rt.submit(parent).get());
}

TEST_CASE("a group's wait takes its own errors one at a time, and leaves those of others") {
  test::with_each_pool([](tandem::runtime& rt) {
    const tandem::group members;
    rt.submit([] { throw std::logic_error("outside"); });
    int shared = 0;
    for (const char* why : {"first", "second"}) {
      rt.submit(
          on_cpu.within(members), [why](tandem::out<int>) { throw std::runtime_error(why); }, std::span(&shared, 1));
    }
    CHECK(test::message_of<std::runtime_error>([&] { members.wait(); }) == "first");
    CHECK(test::message_of<std::runtime_error>([&] { members.wait(); }) == "second");
    members.wait();
    CHECK(test::message_of<std::logic_error>([&] { rt.wait(); }) == "outside");
    rt.wait();
  });
}

TEST_CASE("waits for groups that form a cycle throw") {
  test::with_each_pool([](tandem::runtime& rt) {
    const tandem::group own;
    auto inside = rt.submit(on_cpu.named("inside").within(own), [&] { rt.submit([&] { own.wait(); }); });
    CHECK_MENTIONS(test::message_of([&] { inside.get(); }), "cycle");

    const tandem::group later;
    test::gate submitted;
    auto first = rt.submit(on_cpu.named("first"), [&] { submitted.pass(), later.wait(); });
    rt.submit(on_cpu.within(later).after(first), [] {});
    submitted.open();
    CHECK_MENTIONS(test::message_of([&] { first.get(); }), "task \"first\" waits for a group");
    rt.wait();
  });
}

TEST_CASE("cancelling lets the running task finish, skips the queued ones and frees their captures") {
  tandem::runtime rt(test::on_cores(1));
  const tandem::group members;
  holder running;
  const auto first = running.submit(rt, on_cpu.within(members));
  const auto ran = std::make_shared<std::atomic<int>>(0);
  tandem::task<void> last;
  for (std::size_t i = 0; i < test::scaled(1'000'000); ++i) last = rt.submit(on_cpu.within(members), [ran] { ++*ran; });
  const auto outsider = rt.submit([] { return 1; });
  members.cancel();
  running.release.open();

  CHECK_THROWS_AS(members.wait(), tandem::cancelled);
  CHECK(*ran == 0);
  CHECK(ran.use_count() == 1);
  CHECK(first.get() == 7);
  CHECK_THROWS_AS(last.get(), tandem::cancelled);
  CHECK(outsider.get() == 1);
  rt.wait();
}

TEST_CASE("a group stays cancelled, and a reader of a skipped task's bytes is skipped too") {
  test::with_each_pool([](tandem::runtime& rt) {
    const tandem::group members;
    members.cancel();
    members.wait();  // nothing was cut short
    std::vector<int> x{1};
    for (int round = 0; round < 2; ++round) {
      rt.submit(on_cpu.within(members), [](tandem::out<int> to) { to[0] = 2; }, x);
      const auto reader = rt.submit([](tandem::in<int> from) { return from[0]; }, x);
      CHECK_THROWS_AS(rt.wait(), tandem::cancelled);
      CHECK_THROWS_AS(reader.get(), tandem::cancelled);
      rt.wait();
    }
    CHECK(x[0] == 1);
  });
}

TEST_CASE("a running task sees the cancellation through the stop token") {
  tandem::runtime rt(test::on_cores(1));
  const tandem::group members;
  test::gate started;
  rt.submit(on_cpu.within(members), [&, stop = members.stop_token()] {
    for (started.open(); !stop.stop_requested();) std::this_thread::yield();
  });
  started.pass();
  members.cancel();
  CHECK_THROWS_AS(members.wait(), tandem::cancelled);
}

TEST_CASE("a cancelled reduction gives no partial sum") {
  test::with_each_pool([](tandem::runtime& rt) {
    const tandem::group members;
    const auto term = [&](std::size_t i) {
      if (i == 1000) members.cancel();
      return 1L;
    };
    const auto total = rt.reduce(on_cpu.within(members), std::size_t{1} << 40, 0L, std::plus<>{}, term);
    CHECK_THROWS_AS(total.get(), tandem::cancelled);
    rt.wait();
  });
}

TEST_CASE("a parent whose children were cancelled gives no result, even if somebody else was told first") {
  test::with_each_pool([](tandem::runtime& rt) {
    const tandem::group members;
    const tandem::group inner;
    std::atomic<int> ran{0};
    const auto parent = rt.submit(on_cpu.within(members), [&] {
      members.cancel();
      CHECK_THROWS_AS(rt.submit(on_cpu.within(members), [] {}).get(), tandem::cancelled);
      rt.submit([&] { ++ran; });
      rt.submit(on_cpu.within(inner), [&] { ++ran; });
      return 1;
    });
    CHECK_THROWS_AS(members.wait(), tandem::cancelled);
    CHECK_THROWS_AS(parent.get(), tandem::cancelled);
    CHECK(ran == 0);
    rt.wait();
  });
}

TEST_CASE("a group may go before its tasks, and outlive their runtime") {
  std::atomic<int> ran{0};
  const tandem::group survivor;
  {
    tandem::runtime rt(test::on_cores(2));
    rt.submit(on_cpu.within(tandem::group{}), [&] { ++ran; });
    rt.submit(on_cpu.within(survivor), [&] { ++ran; });
  }
  survivor.wait();
  survivor.cancel();
  CHECK(ran == 2);
}
