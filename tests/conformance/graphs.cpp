// Dependencies and failures among tasks on a device.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <tandem/atomic.hpp>

#include <algorithm>
#include <vector>

using tandem::on_gpu;

namespace {

TANDEM_FN std::uint64_t mixed(std::uint64_t state, std::uint64_t input) { return state * 6364136223846793005U + input; }

struct step {
  TANDEM_FN void operator()(std::uint64_t input, unsigned rounds, tandem::inout<std::uint64_t> state) const {
    std::uint64_t next = state[0];
    for (unsigned i = 0; i < rounds; ++i) next = mixed(next ^ (next >> 7), input);
    state[0] = next;
  }
};

struct team_step {
  TANDEM_FN void operator()(tandem::team& team, std::uint64_t input, unsigned rounds,
                            tandem::inout<std::uint64_t> state) const {
    team.once([&] { step{}(input, rounds, state); });
  }
};

struct heavy_step : step {
  static constexpr bool heavy = true;
};

struct heavy_count {
  static constexpr bool heavy = true;
  TANDEM_FN void operator()(std::size_t i, tandem::inout<int> x) const { ++x[i]; }
};

struct heavy_atomic_count {
  static constexpr bool heavy = true;
  TANDEM_FN int operator()(tandem::inout<int> runs) const {
    tandem::atomic_add(runs[0], 1);
    return runs[0];
  }
};

struct gather {
  TANDEM_FN void operator()(tandem::team& team, tandem::in<std::uint64_t> from, tandem::out<std::uint64_t> to) const {
    team.once([&] {
      to[0] = 1;
      for (const std::uint64_t each : from) to[0] = mixed(to[0], each);
    });
  }
};

struct fail_on_multiples {
  TANDEM_FN void operator()(std::size_t i, std::size_t of, tandem::inout<int> x) const {
    if (i % of == 0) return tandem::fail(i % 2 == 0 ? "an even multiple" : "an odd multiple");
    ++x[0];
  }
};

struct one_member_fails {
  TANDEM_FN void operator()(tandem::team& team, std::size_t bad, tandem::out<int> reached) const {
    team.for_each(1000, [&](std::size_t i) {
      if (i >= bad) tandem::fail("too far");
    });
    team.once([&] { reached[0] = 1; });
  }
};

struct fail_at {
  TANDEM_FN void operator()(std::size_t i, std::size_t bad) const {
    if (i == bad) tandem::fail("bad index");
  }
};

template <class Submit>
void check_chain(std::size_t length, unsigned rounds, Submit submit) {
  tandem::runtime rt(test::on_device());
  auto state = rt.alloc<std::uint64_t>(1);
  std::uint64_t expected = 0;
  for (std::size_t i = 0; i < length; ++i) submit(rt, i, state);
  for (std::size_t i = 0; i < length; ++i) step{}(i, rounds, {&expected, 1});
  rt.wait();
  CHECK(state[0] == expected);
}

}  // namespace

TEST_CASE("a chain runs in order") {
  check_chain(test::scaled(100'000), 1,
              [](auto& rt, std::size_t i, auto& state) { rt.submit(on_gpu, step{}, i, 1U, state); });
  check_chain(test::scaled(10'000), 1,
              [](auto& rt, std::size_t i, auto& state) { rt.submit(on_gpu, team_step{}, i, 1U, state); });
}

TEST_CASE("a chain that changes sides and shapes runs in order") {
  check_chain(test::scaled(5000), 1, [](auto& rt, std::size_t i, auto& state) {
    switch (i * i % 11) {
      case 0: rt.submit(step{}, i, 1U, state); break;
      case 1: rt.submit(tandem::anywhere, step{}, i, 1U, state); break;
      case 3: rt.submit(on_gpu, team_step{}, i, 1U, state); break;
      default: rt.submit(on_gpu, step{}, i, 1U, state);
    }
  });
}

TEST_CASE("heavy task types keep their order with light ones, in loops and replays too") {
  check_chain(test::scaled(3000), 1, [](auto& rt, std::size_t i, auto& state) {
    switch (i % 8) {
      case 0: rt.submit(tandem::anywhere, heavy_step{}, i, 1U, state); break;
      case 1:
      case 2:
      case 3: rt.submit(on_gpu, heavy_step{}, i, 1U, state); break;
      case 4: rt.replay(rt.record([&](tandem::recorder& r) { r.submit(on_gpu, heavy_step{}, i, 1U, state); })); break;
      default: rt.submit(on_gpu, step{}, i, 1U, state);
    }
  });
  tandem::runtime rt(test::on_device(1));
  auto counts = rt.alloc<int>(test::scaled(1'000'000));
  rt.for_each(on_gpu, counts.size(), heavy_count{}, counts);
  for (std::size_t at = 0; at < 100; ++at)
    rt.submit(tandem::anywhere, heavy_count{}, std::size_t{0}, counts.slice(at, 1));
  rt.wait();
  CHECK(std::count(counts.begin(), counts.begin() + 100, 2) == 100);
  CHECK(std::count(counts.begin() + 100, counts.end(), 1) == counts.size() - 100);
}

TEST_CASE("a heavy task without a team runs on one thread") {
  tandem::runtime rt(test::on_device(1));
  auto runs = rt.alloc<int>(1, tandem::memory::device);
  CHECK(rt.submit(on_gpu, heavy_atomic_count{}, runs).get() == 1);
  CHECK(rt.submit(on_gpu, heavy_atomic_count{}, runs).get() == 2);
}

TEST_CASE("a chain that outlasts many leases runs each task once") {
  const auto rounds = static_cast<unsigned>(
      test::device() == "sim" ? test::scaled(3'000'000) / (test::sanitized ? 4 : 1) : test::scaled(20'000));
  check_chain(200, rounds, [&](auto& rt, std::size_t i, auto& state) { rt.submit(on_gpu, step{}, i, rounds, state); });
}

TEST_CASE("a graph held back by a core runs in order once released") {
  tandem::runtime rt(test::on_device());
  const std::size_t width = test::scaled(200) + 2;
  const std::size_t steps = test::scaled(100) + 3;
  auto cells = rt.alloc<std::uint64_t>(2 * width, tandem::memory::device);
  std::vector<std::uint64_t> expected(2 * width);
  test::gate start;
  rt.submit([&](tandem::inout<std::uint64_t>) { start.pass(); }, cells);
  for (std::size_t t = 0; t < steps; ++t) {
    for (std::size_t i = 0; i < width; ++i) {
      // Now and then a task reads the whole row, and so has hundreds of predecessors.
      const std::size_t reach = (t + i) % 50 == 0 ? width : 1;
      const std::size_t first = t % 2 * width + i - std::min(i, reach);
      const std::size_t count = t % 2 * width + std::min(width, i + reach + 1) - first;
      const std::size_t target = (t + 1) % 2 * width + i;
      rt.submit(on_gpu, gather{}, cells.slice(first, count), cells.slice(target, 1));
      expected[target] = 1;
      for (std::size_t k = first; k < first + count; ++k) expected[target] = mixed(expected[target], expected[k]);
    }
  }
  start.open();
  std::vector<std::uint64_t> result(2 * width);
  rt.copy(cells, result).get();
  CHECK(result == expected);
}

TEST_CASE("a task that fails on the device takes no other task of its batch with it") {
  tandem::runtime rt(test::on_device());
  const std::size_t n = test::scaled(2000) + 20;
  auto counts = rt.alloc<int>(n);
  std::vector<tandem::task<void>> tasks;
  tasks.reserve(n);
  for (std::size_t i = 0; i < n; ++i)
    tasks.push_back(rt.submit(on_gpu.named("picky"), fail_on_multiples{}, i, 7, counts.slice(i, 1)));
  for (std::size_t i = 0; i < n; ++i) {
    const std::string failure =
        i % 2 == 0 ? "task \"picky\" failed: an even multiple" : "task \"picky\" failed: an odd multiple";
    REQUIRE(test::message_of([&] { tasks[i].get(); }) == (i % 7 == 0 ? failure : "nothing was thrown"));
    REQUIRE(counts[i] == (i % 7 == 0 ? 0 : 1));
  }
  CHECK_NOTHROW(rt.wait());
}

TEST_CASE("a failure in the middle of a chain skips the rest, though it was already sent") {
  tandem::runtime rt(test::on_device());
  auto count = rt.alloc<int>(1);
  tandem::task<void> last;
  for (std::size_t i = 1; i < 200; ++i) last = rt.submit(on_gpu, fail_on_multiples{}, i, 101, count);
  CHECK(test::message_of([&] { last.get(); }) == "an odd multiple");
  CHECK(count[0] == 100);
  rt.submit(on_gpu, test::increment{}, count).get();
  CHECK(count[0] == 101);
}

TEST_CASE("a team whose members fail gives one error, and the device goes on") {
  tandem::runtime rt(test::on_device());
  auto reached = rt.alloc<int>(1);
  for (const std::size_t bad : {0U, 999U}) {
    CHECK(test::message_of([&] { rt.submit(on_gpu, one_member_fails{}, bad, reached).get(); }) == "too far");
    CHECK(reached[0] == 0);
  }
  rt.submit(on_gpu, one_member_fails{}, 1000, reached).get();
  CHECK(reached[0] == 1);
}

TEST_CASE("a loop that fails on the device gives one error") {
  tandem::runtime rt(test::on_device());
  const std::size_t n = test::scaled(2'000'000);
  // The last iterations run on the resident workers, and earlier ones in an ordinary launch.
  for (const std::size_t bad : {n - 1, n * 4 / 5, n * 4 / 5}) {
    CHECK_MENTIONS(test::message_of([&] { rt.for_each(on_gpu.named("scan"), n, fail_at{}, bad).get(); }),
                   "\"scan\" failed: bad index");
  }
  rt.for_each(on_gpu, n, fail_at{}, n);
  CHECK_NOTHROW(rt.wait());
}

TEST_CASE("tasks that several threads submit at once all reach the device, also when a thread stops without waiting") {
  tandem::runtime rt(test::on_device());
  const std::size_t each = test::scaled(5000);
  auto x = rt.alloc<int>(4 * each);
  for (unsigned round = 1; round <= 3; ++round) {
    std::vector<std::jthread> threads;
    for (std::size_t first = 0; first < x.size(); first += each) {
      threads.emplace_back([&, first] {
        for (std::size_t i = first; i < first + each; ++i) rt.submit(on_gpu, test::increment{}, x.slice(i, 1));
      });
    }
    threads.clear();
    while (rt.stats().gpu_tasks != round * x.size()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    rt.wait();
    CHECK(std::count(x.begin(), x.end(), static_cast<int>(round)) == static_cast<std::ptrdiff_t>(x.size()));
  }
}
