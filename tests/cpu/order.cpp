// Promise 1: within a scope, the result is that of running tasks in submission order, as far as their views say.
#include "cpu/probes.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

using tandem::in;
using tandem::inout;
using tandem::on_cpu;
using tandem::out;

namespace {

struct bytes {
  std::size_t begin, end;
};

struct pair_of_ranges {
  bytes earlier, later;
  bool overlap;
};

constexpr std::array<pair_of_ranges, 10> pairs{{
    {{0, 100}, {0, 100}, true},
    {{0, 60}, {40, 100}, true},
    {{40, 100}, {0, 60}, true},
    {{0, 100}, {50, 51}, true},
    {{50, 51}, {0, 100}, true},
    {{0, 51}, {50, 100}, true},
    {{0, 50}, {50, 100}, false},
    {{50, 100}, {0, 50}, false},
    {{0, 100}, {50, 50}, false},
    {{50, 50}, {0, 100}, false},
}};

template <class Earlier, class Later>
void check_pairs(tandem::runtime& rt, bool conflict) {
  auto x = rt.alloc<char>(100);
  const auto part = [&](bytes range) { return x.slice(range.begin, range.end - range.begin); };
  for (const pair_of_ranges& pair : pairs) {
    INFO(pair.earlier.begin, "..", pair.earlier.end, " then ", pair.later.begin, "..", pair.later.end);
    test::hold held;
    std::atomic<bool> earlier_ran{false};
    rt.submit(held.policy(), [&](Earlier) { earlier_ran = true; }, part(pair.earlier));
    const auto later = rt.submit([&](Later) { return earlier_ran.load(); }, part(pair.later));

    const bool ordered = conflict && pair.overlap;
    if (ordered) {
      test::dawdle();
    } else {
      CHECK(test::eventually([&] { return later.done(); }));
    }
    held.release();
    CHECK(later.get() == ordered);
    rt.wait();
  }
}

void append_digit(int digit, inout<int> x) { x[0] = 10 * x[0] + digit; }
int first_of(in<int> x) { return x[0]; }

}  // namespace

TEST_CASE("a reader waits for an earlier writer exactly when their bytes overlap") {
  test::with_each_pool([](tandem::runtime& rt) {
    check_pairs<out<char>, in<char>>(rt, true);
    check_pairs<inout<char>, in<char>>(rt, true);
  });
}

TEST_CASE("a writer waits for an earlier reader exactly when their bytes overlap") {
  test::with_each_pool([](tandem::runtime& rt) {
    check_pairs<in<char>, out<char>>(rt, true);
    check_pairs<in<char>, inout<char>>(rt, true);
  });
}

TEST_CASE("a writer waits for an earlier writer exactly when their bytes overlap") {
  test::with_each_pool([](tandem::runtime& rt) {
    check_pairs<out<char>, out<char>>(rt, true);
    check_pairs<inout<char>, inout<char>>(rt, true);
  });
}

TEST_CASE("readers never wait for each other") {
  test::with_each_pool([](tandem::runtime& rt) { check_pairs<in<char>, in<char>>(rt, false); });
}

TEST_CASE("a writer waits for every earlier reader, however many") {
  test::with_each_pool([](tandem::runtime& rt) {
    for (const std::size_t slow_one : {0U, 1U, 150U, 299U}) {
      auto x = rt.alloc<int>(1);
      test::hold held;
      std::atomic<int> readers{0};
      for (std::size_t i = 0; i < 300; ++i)
        rt.submit(i == slow_one ? held.policy() : on_cpu, [&](in<int>) { ++readers; }, x);
      const auto writer = rt.submit([&](out<int>) { return readers.load(); }, x);
      test::dawdle();
      held.release();
      CHECK(writer.get() == 300);
    }
  });
}

TEST_CASE("a reader waits for every earlier writer whose bytes it overlaps") {
  test::with_each_pool([](tandem::runtime& rt) {
    auto x = rt.alloc<int>(1000);
    test::hold held;
    for (std::size_t i = 0; i < x.size(); ++i) {
      rt.submit(i == 637 ? held.policy() : on_cpu, [](out<int> one) { one[0] = 1; }, x.slice(i, 1));
    }
    const auto sum = rt.submit([](in<int> all) { return std::accumulate(all.begin(), all.end(), 0); }, x);
    test::dawdle();
    held.release();
    CHECK(sum.get() == 1000);
  });
}

TEST_CASE("views of different element types are compared by their bytes") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::vector<int> x(4);
    test::hold held;
    rt.submit(held.policy(), [](out<int> one) { one[0] = -1; }, std::span(x).subspan(2, 1));
    const auto last_byte = std::as_bytes(std::span(x)).subspan(3 * sizeof(int) - 1, 1);
    const auto seen = rt.submit([](in<std::byte> one) { return std::to_integer<int>(one[0]); }, last_byte);
    test::dawdle();
    held.release();
    CHECK(seen.get() == 255);
  });
}

TEST_CASE("a task whose own views overlap does not wait for itself") {
  test::with_each_pool([](tandem::runtime& rt) {
    auto x = rt.alloc<int>(3);
    const auto step = [](in<int> from, out<int> to, inout<int> all) { to[0] = from[0] + ++all[2]; };
    for (int i = 0; i < 100; ++i) rt.submit(step, x.slice(0, 2), x.slice(0, 1), x);
    CHECK(rt.submit(first_of, x).get() == 5050);
  });
}

TEST_CASE("elements that an out view leaves unwritten keep their values") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::vector<int> x{1, 2, 3};
    rt.submit([](out<int> all) { all[1] = 7; }, x).get();
    CHECK(x == std::vector{1, 7, 3});
  });
}

TEST_CASE("submissions from different outside threads share one order") {
  test::with_each_pool([](tandem::runtime& rt) {
    auto x = rt.alloc<int>(1);
    test::hold held;
    rt.submit(held.policy(), append_digit, 1, x);
    for (const int digit : {2, 3, 4}) std::thread([&] { rt.submit(append_digit, digit, x); }).join();
    held.release();
    CHECK(rt.submit(first_of, x).get() == 1234);
  });
}

TEST_CASE("after() orders a task behind tasks and ranges of tasks, and passes over empty handles") {
  test::with_each_pool([](tandem::runtime& rt) {
    for (std::size_t slow_one = 0; slow_one < 4; ++slow_one) {
      test::hold held;
      std::atomic<int> ran{0};
      const auto start = [&](std::size_t i) {
        return rt.submit(i == slow_one ? held.policy() : on_cpu, [&] { return ++ran; });
      };
      const std::vector several{start(0), start(1)};
      const auto policy = on_cpu.after(several, start(2), tandem::task<void>{}).named("last").after(start(3));
      const auto last = rt.submit(policy, [&] { return ran.load(); });
      test::dawdle();
      held.release();
      CHECK(last.get() == 4);
    }
  });
}
