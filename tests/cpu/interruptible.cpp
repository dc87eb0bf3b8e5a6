#include "cpu/probes.hpp"

namespace {

struct interrupt {};

void throw_interrupt() { throw interrupt{}; }

}  // namespace

TEST_CASE("an interrupted wait leaves its tasks running and their errors untaken") {
  tandem::runtime rt({.devices = "none"});
  auto x = rt.alloc<int>(1);
  test::gate finish;
  const tandem::group members;
  const auto fail_late = [&](tandem::out<int>) {
    finish.pass();
    throw std::range_error("late");
  };
  const auto slow = rt.submit(tandem::on_cpu.within(members), fail_late, x);
  {
    const tandem::interruptible guard(throw_interrupt);
    CHECK_THROWS_AS(slow.get(), interrupt);
    CHECK_THROWS_AS(rt.wait(), interrupt);
    CHECK_THROWS_AS(rt.wait(x), interrupt);
    CHECK_THROWS_AS(members.wait(), interrupt);
  }
  finish.open();
  CHECK_THROWS_AS(rt.wait(), std::range_error);
}

TEST_CASE("destructors that wait are not interrupted") {
  const auto write_late = [](tandem::out<int> x) {
    std::this_thread::sleep_for(std::chrono::milliseconds(120));
    x[0] = 1;
  };
  const tandem::interruptible guard(throw_interrupt);
  std::vector<int> first(1), second(1);
  {
    tandem::runtime rt({.devices = "none"});
    {
      auto shared = rt.share(first);
      rt.submit(write_late, shared);
    }
    CHECK(first[0] == 1);
    rt.submit(write_late, second);
  }
  CHECK(second[0] == 1);
}
