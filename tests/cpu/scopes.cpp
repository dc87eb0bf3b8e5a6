// Promise 1, for tasks that submit tasks.
#include "cpu/probes.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>

using tandem::in;
using tandem::inout;
using tandem::out;

namespace {

void append_digit(int digit, inout<int> x) { x[0] = 10 * x[0] + digit; }
int first_of(in<int> x) { return x[0]; }

void merge_sort(tandem::runtime* rt, inout<unsigned> x) {
  if (x.size() <= 16) return std::sort(x.begin(), x.end());
  const std::size_t half = x.size() / 2;
  rt->submit(merge_sort, rt, x.slice(0, half));
  rt->submit(merge_sort, rt, x.slice(half, x.size() - half));
  const auto merge_halves = [half](inout<unsigned> all) {
    const std::vector<unsigned> halves(all.begin(), all.end());
    std::ranges::merge(std::span(halves).first(half), std::span(halves).subspan(half), all.begin());
  };
  rt->submit(merge_halves, x);
}

}  // namespace

TEST_CASE("children run in their submission order, in their parent's place") {
  test::with_each_pool([](tandem::runtime& rt) {
    auto x = rt.alloc<int>(1);
    test::hold held;
    const auto parent = [&](inout<int> mine) {
      append_digit(2, mine);
      rt.submit(held.policy(), append_digit, 3, mine);
      rt.submit(append_digit, 4, mine);
    };
    rt.submit(append_digit, 1, x);
    rt.submit(parent, x);
    rt.submit(append_digit, 5, x);
    test::dawdle();
    held.release();
    CHECK(rt.submit(first_of, x).get() == 12345);
  });
}

TEST_CASE("a parent is finished only when its children and theirs are") {
  test::with_each_pool([](tandem::runtime& rt) {
    test::hold held;
    test::gate submitted;
    bool grandchild_ran = false;
    const auto parent = rt.submit([&] {
      rt.submit([&] {
        rt.submit(held.policy(), [&] { grandchild_ran = true; });
        submitted.open();
      });
      return 7;
    });
    submitted.pass();
    test::dawdle();
    CHECK_FALSE(parent.done());
    held.release();
    CHECK(parent.get() == 7);
    CHECK(grandchild_ran);
  });
}

TEST_CASE("a recursive sort that never waits is ordered by its views alone") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::vector<unsigned> x(50'000);
    std::ranges::generate(x, std::minstd_rand(1));
    std::vector<unsigned> expected = x;
    std::ranges::sort(expected);
    rt.submit(merge_sort, &rt, x).get();
    CHECK(x == expected);
  });
}

TEST_CASE("a parameter taken by value outlives the task's children") {
  test::with_each_pool([](tandem::runtime& rt) {
    test::hold held;
    test::gate submitted;
    auto element = std::make_shared<int>(5);
    const std::weak_ptr<int> watched = element;
    using elements = std::vector<std::shared_ptr<int>>;
    int seen = 0;
    const auto parent = [&](elements own) {
      rt.submit(held.policy(), [&](inout<std::shared_ptr<int>> all) { seen = *all[0]; }, own);
      submitted.open();
    };
    const auto whole = rt.submit(parent, elements{std::exchange(element, nullptr)});
    submitted.pass();
    test::dawdle();
    CHECK_FALSE(watched.expired());
    held.release();
    whole.get();
    CHECK(seen == 5);
  });
}

TEST_CASE("captures, and arguments taken by reference, outlive the task's children") {
  test::with_each_pool([](tandem::runtime& rt) {
    test::hold held;
    test::gate submitted;
    auto captured = std::make_shared<int>();
    auto passed = std::make_shared<int>();
    const std::weak_ptr<int> watched_capture = captured;
    const std::weak_ptr<int> watched_argument = passed;
    const auto parent = rt.submit(
        [&, kept = std::move(captured)](const std::shared_ptr<int>&) {
          rt.submit(held.policy(), [] {});
          submitted.open();
        },
        std::move(passed));
    submitted.pass();
    test::dawdle();
    CHECK_FALSE(watched_capture.expired());
    CHECK_FALSE(watched_argument.expired());
    held.release();
    parent.get();
  });
}

TEST_CASE("children may use a local of their parent if it waits for them") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto parent = [&] {
      std::vector<int> local(1);
      for (const int digit : {1, 2, 3}) rt.submit(append_digit, digit, local);
      rt.wait();
      return local[0];
    };
    CHECK(rt.submit(parent).get() == 123);
  });
}

TEST_CASE("each run of a loop body is a scope, and the loop finishes after their children") {
  test::with_each_pool([](tandem::runtime& rt) {
    auto x = rt.alloc<int>(500);
    const auto body = [&](std::size_t i, inout<int> all) {
      for (const int digit : {1, 2, 3}) rt.submit(append_digit, digit, all.slice(i, 1));
    };
    rt.for_each(x.size(), body, x).get();
    CHECK(std::ranges::count(x, 123) == 500);
  });
}

TEST_CASE("wait() in a loop body covers that body's children and no other's") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::atomic<std::size_t> foreign_errors{0};
    const auto loop = rt.for_each(64, [&](std::size_t i) {
      if (i % 2 == 0) {
        rt.submit([] { throw test::mishap("the child of an even index"); });
      } else {
        foreign_errors += test::untaken_errors(rt).size();
      }
    });
    CHECK(test::mishap_of(loop) == "the child of an even index");
    CHECK(foreign_errors == 0);
    test::untaken_errors(rt);
  });
}
