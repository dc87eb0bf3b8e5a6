// Promise 5: what lives how long.
#include "cpu/probes.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

using tandem::in;
using tandem::out;

namespace {

int sum(in<int> x) { return std::accumulate(x.begin(), x.end(), 0); }

// Takes memory of this size and overwrites it, as the next user of a freed buffer would.
void scribble(tandem::runtime& rt, std::size_t size) {
  std::vector<tandem::buffer<int>> others(4);
  for (auto& other : others) std::ranges::fill(other = rt.alloc<int>(size), -1);
}

}  // namespace

TEST_CASE("buffers are move-only, and slices borrow") {
  static_assert(!std::is_copy_constructible_v<tandem::buffer<int>> && !std::is_copy_assignable_v<tandem::buffer<int>>);
  static_assert(std::is_nothrow_move_constructible_v<tandem::buffer<int>>);
  tandem::runtime rt(test::on_cores(1));
  auto first = rt.alloc<int>(10);
  const auto part = first.slice(4, 3);
  const auto second = std::exchange(first, {});
  CHECK(first.empty());
  CHECK(second.size() == 10);
  CHECK(part.data() == second.data() + 4);
  CHECK(part.size() == 3);
}

TEST_CASE("a slice that reaches past the end is refused") {
  tandem::runtime rt(test::on_cores(1));
  auto x = rt.alloc<int>(10);
  CHECK(x.slice(10, 0).empty());
  CHECK(rt.alloc<int>(0).slice(0, 0).empty());
  CHECK_THROWS_AS(x.slice(8, 3), tandem::error);
  CHECK_THROWS_AS(x.slice(11, 0), tandem::error);
  CHECK_THROWS_AS(x.slice(2, SIZE_MAX), tandem::error);
}

TEST_CASE("a buffer's memory lasts until the tasks that view it have finished, in any scope") {
  test::with_each_pool([](tandem::runtime& rt) {
    for (const std::size_t size : {100U, 1'000'000U}) {
      const auto scenario = [&] {
        test::hold held;
        auto x = rt.alloc<int>(size);
        std::ranges::fill(x, 1);
        const auto total = rt.submit(held.policy(), sum, x.slice(10, 50));
        x = {};
        scribble(rt, size);
        held.release();
        return total.get();
      };
      CHECK(scenario() == 50);
      CHECK(rt.submit(scenario).get() == 50);
    }
  });
}

TEST_CASE("a buffer may be dropped in another scope than the one whose tasks view it") {
  test::with_each_pool([](tandem::runtime& rt) {
    test::hold held;
    auto x = rt.alloc<int>(100);
    std::ranges::fill(x, 1);
    const auto total = rt.submit(held.policy(), sum, x);
    rt.submit([&] { x = {}; }).get();
    scribble(rt, 100);
    held.release();
    CHECK(total.get() == 100);
  });
}

TEST_CASE("the memory of dropped buffers is used again") {
  tandem::runtime rt(test::on_cores(2));
  const long before = test::resident_megabytes();
  for (int round = 0; round < 300; ++round) {
    auto megabyte = rt.alloc<char>(1 << 20);
    const auto task = rt.submit([](out<char> all) { std::ranges::fill(all, 'x'); }, megabyte);
    megabyte = {};
    task.get();
  }
  if (!test::sanitized) CHECK(test::resident_megabytes() - before < 100);
}

TEST_CASE("the destructor runs every pending task, and the tasks that those submit") {
  for (const unsigned threads : {1U, 2U, 8U}) {
    std::atomic<int> ran{0};
    {
      tandem::runtime rt(test::on_cores(threads));
      const auto slow = rt.submit(test::dawdle);
      for (int i = 0; i < 1000; ++i) rt.submit(tandem::on_cpu.after(slow), [&] { rt.submit([&] { ++ran; }); });
    }
    CHECK(ran == 1000);
  }
}

TEST_CASE("buffers, results and errors outlive the runtime") {
  auto rt = std::make_unique<tandem::runtime>(test::on_cores(2));
  auto x = rt->alloc<int>(100);
  rt->submit([](out<int> all) { std::ranges::fill(all, 3); }, x);
  const auto text = rt->submit([] { return std::string(100, 'x'); });
  const auto failed = rt->submit([] { throw test::mishap("kept"); });
  CHECK(test::mishap_of(failed) == "kept");
  rt.reset();

  CHECK(text.get() == std::string(100, 'x'));
  CHECK(test::mishap_of(failed) == "kept");
  tandem::runtime next(test::on_cores(2));
  CHECK(next.submit(sum, x).get() == 300);
  CHECK(next.submit([](const std::string& value) { return value.size(); }, text).get() == 100);
}

TEST_CASE("a thread may be waiting in get() while the runtime is destroyed") {
  for (int round = 0; round < 50; ++round) {
    auto rt = std::make_unique<tandem::runtime>(test::on_cores(2));
    const auto task = rt->submit([round] { return test::spin_for(std::chrono::microseconds(10 * round)), round; });
    int seen = -1;
    std::thread waiter([&] { seen = task.get(); });
    rt.reset();
    waiter.join();
    CHECK(seen == round);
  }
}

TEST_CASE("captures, arguments and results are destroyed, whether the task ran, threw or was skipped") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto token = std::make_shared<int>();
    const auto pass_on = [token](bool fails, const std::shared_ptr<int>& value) {
      if (fails) throw test::mishap("failed");
      return value;
    };
    const long owners = token.use_count();
    rt.submit(pass_on, false, rt.submit(pass_on, false, token));
    rt.submit(pass_on, false, rt.submit(pass_on, true, token));
    rt.for_each(100, [token](std::size_t, const std::shared_ptr<int>&) {}, token);
    CHECK_THROWS_AS(rt.submit(tandem::on_cpu, [](int) {}, tandem::task<int>{}), tandem::error);
    CHECK(test::untaken_errors(rt) == test::messages{"failed"});
    CHECK(test::eventually([&] { return token.use_count() == owners; }));
  });
}

TEST_CASE("other ranges are borrowed, not copied") {
  tandem::runtime rt(test::on_cores(1));
  std::vector<int> x(10);
  CHECK(rt.submit([](in<int> view) { return view.data(); }, x).get() == x.data());
}

TEST_CASE("two runtimes live side by side, and a task may own a runtime") {
  test::with_each_pool([](tandem::runtime& rt) {
    tandem::runtime other(test::on_cores(1));
    const auto there_and_back = [&] { return other.submit([&] { return rt.submit([] { return 5; }).get(); }).get(); };
    CHECK(rt.submit(there_and_back).get() == 5);
    const auto with_own = [] { return tandem::runtime(test::on_cores(2)).submit([] { return 6; }).get(); };
    CHECK(rt.submit(with_own).get() == 6);
  });
}
