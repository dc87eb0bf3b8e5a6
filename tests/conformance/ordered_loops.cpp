// Loops whose iterations wait for earlier ones.
#include "support/on_workers.hpp"
#include "support/support.hpp"

#include <algorithm>
#include <random>
#include <vector>

using tandem::in;
using tandem::inout;

namespace {

// Folds in the values of the iteration's predecessors, so running twice or too early both show.
struct gather {
  unsigned rounds;

  TANDEM_FN void operator()(std::size_t i, in<int> offsets, in<int> indices, inout<unsigned> x) const {
    unsigned value = x[i] + static_cast<unsigned>(i);
    for (int k = offsets[i]; k < offsets[i + 1]; ++k)
      value = value * 31 + x[static_cast<std::size_t>(indices[static_cast<std::size_t>(k)])];
    for (unsigned round = 0; round < rounds; ++round) value = (value ^ (value >> 7)) * 2654435761U;
    x[i] = value;
  }
};

struct gather_in_team : gather {
  static constexpr unsigned team_size = 32;

  TANDEM_FN void operator()(tandem::team& team, std::size_t i, in<int> offsets, in<int> indices,
                            inout<unsigned> x) const {
    team.for_each(2, [&](std::size_t member) {
      if (member == 1) gather::operator()(i, offsets, indices, x);
    });
  }
};

struct gather_in_kernel : gather {
  static constexpr bool heavy = true;
};

struct random_lists {
  // Each iteration has up to `most` predecessors among the last `reach`.
  random_lists(tandem::runtime& rt, std::size_t n, std::size_t reach, std::size_t most)
      : offsets(rt.alloc<int>(n + 1)), indices(rt.alloc<int>(most * n + 1)) {
    std::minstd_rand random(static_cast<unsigned>(n + reach));
    std::size_t end = 0;
    for (std::size_t i = 1; i < n; ++i) {
      for (std::size_t count = random() % (most + 1); count-- != 0;)
        indices[end++] = static_cast<int>(i - 1 - random() % std::min(i, reach));
      offsets[i + 1] = static_cast<int>(end);
    }
  }

  tandem::buffer<int> offsets, indices;
};

template <class Policy, class Body>
void check_lists(tandem::runtime& rt, const Policy& policy, Body body, std::size_t n, std::size_t reach,
                 std::size_t most = 3) {
  CAPTURE(n);
  CAPTURE(reach);
  const random_lists lists(rt, n, reach, most);
  auto x = rt.alloc<unsigned>(n);
  const auto submit_to = [&](auto& target) {
    target.for_each(policy, tandem::ordered(lists.offsets, lists.indices), body, lists.offsets, lists.indices, x);
  };
  submit_to(rt);
  rt.replay(rt.record(submit_to));
  rt.replay(rt.record([&](tandem::recorder& r) {
    submit_to(r);
    if (Policy::where == tandem::detail::placement::gpu) test::keep_on_workers(r);
  }));
  rt.wait();
  std::vector<unsigned> expected(n);
  for (std::size_t i = 0; i < 3 * n; ++i) gather{body.rounds}(i % n, lists.offsets, lists.indices, expected);
  CHECK(std::ranges::equal(x, expected));
}

template <unsigned Threads>
struct from_above_and_left {
  static constexpr unsigned team_size = Threads;
  std::size_t failing = ~std::size_t{0};

  TANDEM_FN void operator()(tandem::team& team, std::size_t row, std::size_t column, std::size_t columns,
                            inout<unsigned> x) const {
    const std::size_t i = row * columns + column;
    team.for_each(Threads, [&](std::size_t member) {
      if (member + 1 != Threads) return;
      if (i == failing) tandem::fail("a bad cell");
      x[i] += 1 + (row != 0 ? 3 * x[i - columns] : 0) + (column != 0 ? 5 * x[i - 1] : 0);
    });
  }
};

template <class Policy, class Body>
void check_wavefront(tandem::runtime& rt, const Policy& policy, Body body, std::size_t rows, std::size_t columns) {
  CAPTURE(rows);
  CAPTURE(columns);
  auto x = rt.alloc<unsigned>(rows * columns);
  const auto submit_to = [&](auto& target) {
    target.for_each(policy, tandem::ordered(tandem::extents{rows, columns}), body, columns, x);
  };
  submit_to(rt);
  rt.replay(rt.record([&](tandem::recorder& r) {
    submit_to(r);
    test::keep_on_workers(r);
  }));
  rt.wait();
  std::vector<unsigned> expected(x.size());
  for (std::size_t step = 0; step < 2 * x.size(); ++step) {
    const std::size_t i = step % x.size();
    expected[i] += 1 + (i >= columns ? 3 * expected[i - columns] : 0) + (i % columns != 0 ? 5 * expected[i - 1] : 0);
  }
  CHECK(std::ranges::equal(x, expected));
}

struct steps_back {
  TANDEM_FN std::size_t operator()(std::size_t i, int steps, std::size_t wrong) const {
    return i == wrong ? i : i - static_cast<std::size_t>(steps);
  }
};

struct count_on {
  TANDEM_FN void operator()(std::size_t i, std::size_t bad, inout<unsigned> x) const {
    if (i == bad) tandem::fail("a bad index");
    x[i] = (i != 0 ? x[i - 1] : x[x.size() - 1]) + 1;
  }
};

struct look_at_last {
  TANDEM_FN void operator()(in<unsigned> x, inout<unsigned> seen) const { seen[0] = x.back() + 1; }
};

struct heavy_count_on : count_on {
  static constexpr bool heavy = true;
};

struct count_down {
  TANDEM_FN bool operator()(inout<unsigned> left) const { return --left[0] != 0; }
};

constexpr std::size_t never = ~std::size_t{0};

}  // namespace

TEST_CASE("an iteration runs once, after those that its list names") {
  test::on_each_side([](tandem::runtime& rt, const auto& policy) {
    for (const std::size_t n : {0U, 1U, 7U}) check_lists(rt, policy, gather{0}, n, 2);
    const std::size_t n = test::scaled(test::device() == "cuda" ? 400'000 : 11'000);
    for (const std::size_t reach : {std::size_t{3}, n}) {
      check_lists(rt, policy, gather{0}, n, reach);
      check_lists(rt, policy, gather_in_team{{0}}, n / 2, reach);
      check_lists(rt, policy, gather_in_kernel{{0}}, n / 4, reach);
    }
    // More predecessors than a thread polls at once.
    check_lists(rt, policy, gather{0}, n / 20, 100, 20);
    check_lists(rt, policy, gather_in_team{{0}}, n / 20, 100, 20);
  });
}

TEST_CASE("costly iterations keep their order on any number of cores") {
  test::with_each_pool([](tandem::runtime& rt) {
    for (const std::size_t reach : {2U, 300U}) {
      check_lists(rt, tandem::on_cpu, gather{100}, test::scaled(50'000), reach);
      check_lists(rt, tandem::on_cpu, gather{50'000}, 30, reach);
    }
  });
}

TEST_CASE("a wavefront of any shape follows the cells above and to the left") {
  test::on_each_side([](tandem::runtime& rt, const auto& policy) {
    const std::size_t side = test::device() == "cuda" ? test::scaled(300) : 9;
    // The last has more rows than a device keeps words for.
    const std::size_t tall = test::device() == "cuda" ? test::scaled(9000) : 530;
    const std::pair<std::size_t, std::size_t> shapes[] = {{0, 3},    {1, 1},    {1, 6},       {6, 1},   {2, 2},
                                                          {3, side}, {side, 4}, {side, side}, {tall, 2}};
    for (const auto& [rows, columns] : shapes) {
      check_wavefront(rt, policy, from_above_and_left<256>{}, rows, columns);
      check_wavefront(rt, policy, from_above_and_left<64>{}, rows, columns);
    }
  });
}

TEST_CASE("a failing cell of a wavefront holds back those below it and to its right") {
  test::on_each_side([](tandem::runtime& rt, const auto& policy) {
    constexpr std::size_t side = 12, bad = 5 * side + 7;
    auto x = rt.alloc<unsigned>(side * side);
    const auto loop =
        rt.for_each(policy, tandem::ordered(tandem::extents{side, side}), from_above_and_left<64>{bad}, side, x);
    CHECK(test::message_of([&] { loop.get(); }) == "a bad cell");
    for (std::size_t i = bad; i < x.size(); ++i) CHECK((i % side < bad % side || x[i] == 0));
    check_wavefront(rt, policy, from_above_and_left<64>{}, side, side);
  });
}

TEST_CASE("naming a later iteration, or failing, is an error that holds back the iteration's successors") {
  test::on_each_side([](tandem::runtime& rt, const auto& policy) {
    const std::size_t n = test::scaled(2000) + 10, bad = n / 2;
    auto x = rt.alloc<unsigned>(n);
    const auto run = [&](int steps, std::size_t wrong, std::size_t failing) {
      std::ranges::fill(x, 0);
      return test::message_of([&] {
        rt.for_each(policy.named("chain"), tandem::ordered(n, steps_back{}, steps, wrong), count_on{}, failing, x)
            .get();
      });
    };
    CHECK_MENTIONS(run(-1, never, never), "names itself or a later one");
    CHECK_MENTIONS(run(1, bad, never), "\"chain\" failed: an iteration of an ordered loop names itself");
    CHECK(x[bad] == 0);
    CHECK(run(1, never, bad) == "task \"chain\" failed: a bad index");
    CHECK(x[bad - 1] == bad);
    CHECK(x[bad + 1] == 0);
    CHECK(run(1, never, never) == "nothing was thrown");
    CHECK(x[n - 1] == n);
  });
}

TEST_CASE("an ordered loop starts afresh in each iteration of a graph's loop") {
  tandem::runtime rt(test::on_device());
  for (const bool on_workers : {false, true}) {
    auto x = rt.alloc<unsigned>(70), left = rt.alloc<unsigned>(1);
    const tandem::graph graph = rt.record([&](tandem::recorder& r) {
      r.repeat_while([&] {
        if (on_workers) {
          r.for_each(tandem::on_gpu, tandem::ordered(x.size(), steps_back{}, 1, never), count_on{}, never, x);
          test::keep_on_workers(r);
        } else {
          r.for_each(tandem::on_gpu, tandem::ordered(x.size(), steps_back{}, 1, never), heavy_count_on{}, never, x);
        }
        return r.submit(tandem::on_gpu, count_down{}, left);
      });
    });
    for (const unsigned laps : {3U, 9U}) {
      left[0] = laps;
      rt.replay(graph).get();
    }
    CHECK(x[69] == 12 * 70);
    CHECK((rt.stats().batches != 0) == on_workers);
  }
}

TEST_CASE("a failure elsewhere in a graph lets no successor of an unfinished ordered loop run") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<unsigned>(test::scaled(5000)), other = rt.alloc<unsigned>(1), seen = rt.alloc<unsigned>(1);
  const tandem::graph graph = rt.record([&](tandem::recorder& r) {
    r.submit(tandem::on_gpu, count_on{}, std::size_t{0}, std::size_t{0}, other);
    r.for_each(tandem::on_gpu, tandem::ordered(x.size(), steps_back{}, 1, never), count_on{}, never, x);
    r.submit(tandem::on_gpu, look_at_last{}, x, seen);
    test::keep_on_workers(r);
  });
  CHECK(test::message_of([&] { rt.replay(graph).get(); }) == "a bad index");
  CHECK((seen[0] == 0 || seen[0] == x.size() + 1));
}

TEST_CASE("on the cores an iteration is over only with its children, and a long one frees the threads that wait") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::vector<unsigned> x(20);
    const auto chain = tandem::ordered(x.size(), steps_back{}, 1, never);
    rt.for_each(chain, [&](std::size_t i) { rt.submit([&x, i] { x[i] = (i != 0 ? x[i - 1] : 0) + 1; }); }).get();
    CHECK(x.back() == 20);
  });
  tandem::runtime rt(test::on_cores(2));
  test::gate begun, released;
  const auto loop = rt.for_each(tandem::ordered(4, steps_back{}, 1, never), [&](std::size_t) {
    begun.open();
    released.pass();
  });
  begun.pass();
  rt.submit([&] { released.open(); });
  CHECK_NOTHROW(loop.get());
}
