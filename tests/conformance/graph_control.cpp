// Variables, loops and branches in recorded graphs.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

using tandem::on_gpu;
using tandem::variable;

namespace {

struct stir {
  TANDEM_FN void operator()(std::size_t i, unsigned by, tandem::inout<unsigned> x) const {
    if (by == 0xdead && i == 0) tandem::fail("a bad value");
    x[i] = x[i] * 3 + by + static_cast<unsigned>(i);
  }
};

// The resident workers cannot run it, so its graphs run as kernels however short their loops are.
struct heavy_stir : stir {
  static constexpr bool heavy = true;
};

struct refuse {
  TANDEM_FN unsigned operator()(unsigned value) const {
    if (value == 7) tandem::fail("seven");
    return value;
  }
};

struct element {
  TANDEM_FN unsigned operator()(std::size_t i, tandem::in<unsigned> x) const { return x[i]; }
};

struct add {
  TANDEM_FN unsigned operator()(unsigned value, unsigned more) const { return value + more; }
};

struct is_below {
  TANDEM_FN bool operator()(unsigned value, unsigned modulus, unsigned limit) const { return value % modulus < limit; }
};

constexpr unsigned no_modulus = ~0U;

// A random program of nested loops and branches over three arrays. It is recorded, or else run at once by plain code.
template <class Stir, class Policy>
class nested_program {
 public:
  nested_program(const Policy& policy, std::array<tandem::slice<unsigned>, 3> arrays)
      : policy_(policy), arrays_(arrays) {}

  void record(tandem::recorder& r, unsigned seed, unsigned depth, variable<unsigned> carried) const {
    std::minstd_rand random(seed);
    for (unsigned count = 1 + random() % 4; count-- != 0;) {
      const step next(random, depth);
      const tandem::slice<unsigned> x = arrays_[next.array];
      if (next.does == 0) r.for_each(policy_, x.size(), Stir{}, carried, x);
      if (next.does == 1) r.assign(policy_, carried, r.reduce(policy_, x.size(), 0U, std::plus<>{}, element{}, x));
      if (next.does == 2)
        r.run_if(r.submit(policy_, is_below{}, carried, 7U, 4U), [&] { record(r, next.seed, depth - 1, carried); });
      if (next.does != 3) continue;
      const variable<unsigned> laps = r.submit(policy_, add{}, 0U, 0U);
      r.repeat_while([&] {
        record(r, next.seed, depth - 1, carried);
        r.assign(policy_, laps, r.submit(policy_, add{}, laps, 1U));
        return r.submit(policy_, is_below{}, laps, no_modulus, 1 + next.seed % 4);
      });
    }
  }

  void run(unsigned seed, unsigned depth, unsigned& carried) const {
    std::minstd_rand random(seed);
    for (unsigned count = 1 + random() % 4; count-- != 0;) {
      const step next(random, depth);
      const tandem::slice<unsigned> x = arrays_[next.array];
      for (std::size_t i = 0; next.does == 0 && i < x.size(); ++i) stir{}(i, carried, x);
      if (next.does == 1) carried = std::accumulate(x.begin(), x.end(), 0U);
      if (next.does == 2 && carried % 7 < 4) run(next.seed, depth - 1, carried);
      for (unsigned lap = 0; next.does == 3 && lap <= next.seed % 4; ++lap) run(next.seed, depth - 1, carried);
    }
  }

 private:
  struct step {
    step(std::minstd_rand& random, unsigned depth)
        : does(random() % (depth != 0 ? 4 : 2)), array(random() % 3), seed(static_cast<unsigned>(random() >> 3)) {}
    std::size_t does, array;
    unsigned seed;
  };

  const Policy& policy_;
  std::array<tandem::slice<unsigned>, 3> arrays_;
};

template <class Range>
std::array<tandem::slice<unsigned>, 3> three_parts_of(Range& range) {
  const tandem::slice<unsigned> all(range);
  return {all.slice(0, 3), all.slice(3, 30), all.slice(33, all.size() - 33)};
}

// Stirs x as many times as the replay's argument says, and at least once.
template <class Stir = stir, class Policy>
tandem::graph record_stirring(tandem::runtime& rt, const Policy& policy, tandem::buffer<unsigned>& x) {
  return rt.record([&](tandem::recorder& r) {
    const variable<unsigned> times = r.parameter<unsigned>(), lap = r.parameter<unsigned>();
    r.repeat_while([&] {
      r.for_each(policy.named("stir"), x.size(), Stir{}, lap, x);
      r.assign(policy, lap, r.submit(policy, add{}, lap, 1U));
      return r.submit(policy, is_below{}, lap, no_modulus, times);
    });
  });
}

void stir_by_hand(std::vector<unsigned>& x, unsigned first, unsigned end) {
  for (unsigned lap = first; lap < end; ++lap) {
    for (std::size_t i = 0; i < x.size(); ++i) stir{}(i, lap, x);
  }
}

template <class Stir, class Policy>
void check_nested_programs(tandem::runtime& rt, const Policy& policy, std::size_t n, std::size_t seeds) {
  for (unsigned seed = 1; seed <= seeds; ++seed) {
    CAPTURE(seed);
    auto x = rt.alloc<unsigned>(n);
    std::vector<unsigned> expected(n);
    using program = nested_program<Stir, Policy>;
    const tandem::graph graph = rt.record([&](tandem::recorder& r) {
      program(policy, three_parts_of(x)).record(r, seed * 7919, 2, r.parameter<unsigned>());
    });
    for (unsigned argument : {1U, 5U}) {
      rt.replay(graph, argument);
      program(policy, three_parts_of(expected)).run(seed * 7919, 2, argument);
    }
    rt.wait();
    REQUIRE(std::ranges::equal(x, expected));
  }
}

// Calls check(rt, policy, body) for each way that a graph can be replayed.
template <class Check>
void in_each_way(Check check) {
  test::on_each_side([&](tandem::runtime& rt, const auto& policy) { check(rt, policy, stir{}); });
  tandem::runtime rt(test::on_device());
  check(rt, on_gpu, heavy_stir{});
}

}  // namespace

TEST_CASE("nested loops and branches in a graph do what plain code does") {
  in_each_way([]<class Stir>(tandem::runtime& rt, const auto& policy, Stir) {
    const std::size_t n = test::device() == "cuda" ? test::scaled(200'000) + 40 : 80;
    check_nested_programs<Stir>(rt, policy, n, test::scaled(std::is_same_v<Stir, stir> ? 100 : 50));
  });
}

TEST_CASE("a graph of kernels runs each task once, however many iterations its loop has, and other kernels follow it") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<unsigned>(12);
  std::vector<unsigned> expected(x.size());
  const tandem::graph stirring = record_stirring<heavy_stir>(rt, on_gpu, x);
  std::uint64_t tasks = 0;
  for (const unsigned times : {1U, 2U, 4U, 5U, 6U, 20U, 21U, 37U, 1U, 70U}) {
    rt.replay(stirring, times, 0U);
    rt.for_each(on_gpu, x.size(), heavy_stir{}, times, x);
    stir_by_hand(expected, 0, times + 1);
    tasks += 4 * times + 1;
  }
  rt.wait();
  CHECK(std::ranges::equal(x, expected));
  CHECK(rt.stats().gpu_tasks == tasks);
  CHECK(rt.stats().cpu_tasks == 0);
  CHECK(rt.stats().batches == 0);
}

TEST_CASE("in a graph of kernels, a one-thread task that fails is named, and the replays behind it are skipped") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<unsigned>(12);
  std::vector<unsigned> expected(x.size());
  const tandem::graph graph = rt.record([&](tandem::recorder& r) {
    const variable<unsigned> given = r.parameter<unsigned>();
    r.submit(on_gpu.named("harmless"), refuse{}, 0U);
    r.for_each(on_gpu, x.size(), heavy_stir{}, r.submit(on_gpu.named("picky"), refuse{}, given), x);
  });
  for (unsigned lap = 0; lap < 10; ++lap) rt.replay(graph, lap);
  CHECK(test::message_of([&] { rt.wait(); }) == "task \"picky\" failed: seven");
  rt.replay(graph, 8U).get();
  stir_by_hand(expected, 0, 7);
  stir_by_hand(expected, 8, 9);
  CHECK(std::ranges::equal(x, expected));
  CHECK(rt.stats().batches == 0);
}

TEST_CASE("a loop that outlasts many leases runs each task once, and the host hears of it once a lease") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<unsigned>(test::device() == "cuda" ? 10'000 : 12);
  std::vector<unsigned> expected(x.size());
  const auto times = static_cast<unsigned>(test::scaled(test::device() == "cuda" ? 10'000 : 1200));
  const auto begun = std::chrono::steady_clock::now();
  rt.replay(record_stirring(rt, on_gpu, x), times, 0U).get();
  const auto milliseconds = (std::chrono::steady_clock::now() - begun) / std::chrono::milliseconds(1);
  stir_by_hand(expected, 0, times);
  CHECK(std::ranges::equal(x, expected));
  CHECK(rt.stats().gpu_tasks == 4 * times);
  CHECK(rt.stats().cpu_tasks == 0);
  CHECK(rt.stats().batches <= 4 + static_cast<std::uint64_t>(milliseconds));
}

TEST_CASE("an endless loop lets other tasks through, ends when it is cancelled, and leaves its graph usable") {
  in_each_way([]<class Stir>(tandem::runtime& rt, const auto& policy, Stir) {
    auto x = rt.alloc<unsigned>(12);
    auto other = rt.alloc<int>(2000);
    const tandem::graph stirring = record_stirring<Stir>(rt, policy, x);
    const tandem::group doomed;
    test::gate begun;
    rt.submit(
        tandem::on_cpu.within(doomed),
        [&](tandem::inout<unsigned>) {
          rt.replay(stirring, no_modulus, 0x10000U);
          begun.open();
        },
        x);
    begun.pass();
    for (int i = 0; i < 3; ++i) rt.for_each(on_gpu, other.size(), test::add_one{}, other).get();
    doomed.cancel();
    CHECK_THROWS_AS(doomed.wait(), tandem::cancelled);
    CHECK(other[1999] == 3);

    std::vector<unsigned> expected(x.begin(), x.end());
    rt.replay(stirring, 3U, 0U).get();
    stir_by_hand(expected, 0, 3);
    CHECK(std::ranges::equal(x, expected));
  });
}

TEST_CASE("a failure in a late iteration names its task, ends the loop, and leaves the graph usable") {
  in_each_way([]<class Stir>(tandem::runtime& rt, const auto& policy, Stir) {
    auto x = rt.alloc<unsigned>(test::device() == "cuda" ? 5000 : 12);
    const tandem::graph stirring = record_stirring<Stir>(rt, policy, x);
    CHECK(test::message_of([&] { rt.replay(stirring, no_modulus, 0xdeadU - 3).get(); }) ==
          "task \"stir\" failed: a bad value");
    std::vector<unsigned> expected(x.begin(), x.end());
    rt.replay(stirring, 2U, 0U).get();
    stir_by_hand(expected, 0, 2);
    CHECK(std::ranges::equal(x, expected));
  });
}

TEST_CASE("a graph copies, and takes a loop's length from a variable") {
  test::on_each_side([](tandem::runtime& rt, const auto& policy) {
    auto x = rt.alloc<int>(1000), y = rt.alloc<int>(1000);
    const tandem::graph graph = rt.record([&](tandem::recorder& r) {
      r.for_each(policy, r.submit(policy, add{}, r.parameter<unsigned>(), 1U), test::add_one{}, x);
      r.copy(policy, x, y);
      CHECK_MENTIONS(test::message_of([&] { r.copy(policy, x.slice(0, 9), x.slice(8, 9)); }), "overlap");
      CHECK_MENTIONS(test::message_of([&] { r.copy(policy, x, y.slice(0, 9)); }), "sizes equal");
    });
    rt.replay(graph, 899U);
    rt.replay(graph, 9U).get();
    CHECK(std::ranges::count(y, 2) == 10);
    CHECK(std::ranges::count(y, 1) == 890);
  });
}

TEST_CASE_TEMPLATE("a replay uses the device's copy of cached memory, wherever that lies", Stir, stir, heavy_stir) {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<unsigned>(12, tandem::memory::cached);
  std::vector<unsigned> expected(x.size());
  const tandem::graph stirring = record_stirring<Stir>(rt, on_gpu, x);
  std::vector<tandem::buffer<unsigned>> in_its_place;
  for (int round = 0; round < 3; ++round) {
    rt.replay(stirring, 2U, 0U).get();
    const std::uint64_t copied = rt.stats().bytes_copied;
    for (int again = 0; again < 3; ++again) rt.replay(stirring, 2U, 0U);
    rt.submit(on_gpu, add{}, 0U, 0U);
    rt.replay(stirring, 2U, 0U).get();
    CHECK(rt.stats().bytes_copied == copied);
    rt.exit_data(x).get();
    rt.enter_data(in_its_place.emplace_back(rt.alloc<unsigned>(x.size(), tandem::memory::cached)));
    for (int again = 0; again < 5; ++again) stir_by_hand(expected, 0, 2);
    CHECK(std::ranges::equal(x, expected));
  }
}

TEST_CASE("replays of one graph from outside and inside tasks keep their order") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<unsigned>(30);
  std::vector<unsigned> expected(x.size());
  const tandem::graph stirring = record_stirring(rt, on_gpu, x);
  test::gate start;
  rt.submit([&](tandem::inout<unsigned>) { start.pass(); }, x);
  for (unsigned first = 0; first < 12; first += 4) {
    rt.submit([&, first](tandem::inout<unsigned>) { rt.replay(stirring, first + 2, first); }, x);
    rt.replay(stirring, first + 4, first + 2);
  }
  start.open();
  rt.wait();
  stir_by_hand(expected, 0, 12);
  CHECK(std::ranges::equal(x, expected));
}

TEST_CASE("wrong arguments of a replay, and another graph's variables, are refused") {
  tandem::runtime rt(test::on_cores(1));
  std::optional<variable<unsigned>> kept;
  const tandem::graph graph = rt.record([&](tandem::recorder& r) { kept = r.parameter<unsigned>(); });
  CHECK_MENTIONS(test::message_of([&] { rt.replay(graph); }), "given 0 arguments");
  CHECK_MENTIONS(test::message_of([&] { rt.replay(graph, 1); }), "argument 1");
  std::ignore = rt.record([&](tandem::recorder& r) {
    CHECK_MENTIONS(test::message_of([&] { r.submit(add{}, *kept, 1U); }), "belongs to the graph that made it");
    CHECK_MENTIONS(test::message_of([&] { r.parameter<std::array<char, 129>>(); }), "128 bytes");
  });
}
