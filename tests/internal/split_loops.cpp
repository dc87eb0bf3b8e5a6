// Loops that run on the cores and on sim at once, because the test has said that each side takes as long.
#include "cpu/lopsided.hpp"
#include "internal/unsubmitted.hpp"

#include <tandem/atomic.hpp>

using namespace std::chrono_literals;
using tandem::anywhere;
using tandem::detail::loop_split;
using tandem::detail::task_costs;

namespace {

constexpr int by_core = 1, by_device = 1000;
constexpr float hour = 3.6e12F;

int mark() { return test::on_a_core() ? by_core : by_device; }

struct mark_tile {
  std::size_t failing = SIZE_MAX;

  void operator()(std::size_t i, tandem::inout<int> tile) const {
    if (i == failing) tandem::fail("refused");
    for (int& each : tile) each += mark();
  }
};

struct mark_cell {
  void operator()(tandem::team& team, std::size_t, std::size_t, tandem::inout2d<int> tile) const {
    team.once([&] { tile(0, 0) += mark(); });
  }
};

struct mark_and_count {
  void operator()(std::size_t, tandem::inout<int> tile, tandem::inout<int> count) const {
    tile[0] += mark();
    tandem::atomic_add(count[0], 1);
  }
};

struct mark_through_pointer {
  int* count;

  void operator()(std::size_t, tandem::inout<int> tile) const {
    tile[0] += mark();
    tandem::atomic_add(*count, 1);
  }
};

// Runs a loop once, so that the model knows it, and makes either side seem very slow at it. Then runs it again.
template <class Run>
void run_with_even_sides(tandem::runtime& rt, tandem::buffer<int>& marks, Run run) {
  run();
  costs_of(core_of(rt)).for_each([](task_costs& each) {
    for (const unsigned side : {task_costs::cores, task_costs::side_of(0)}) {
      for (const task_costs::conditions of : task_costs::all_conditions) test::teach(each, side, hour, of);
      each.take_trial(side);
    }
  });
  std::ranges::fill(marks, 0);
  run();
}

std::ptrdiff_t count_of(const tandem::buffer<int>& marks, int value) { return std::ranges::count(marks, value); }

bool ran_on_one_side(const tandem::buffer<int>& marks) { return count_of(marks, marks[0]) == std::ssize(marks); }

// Splits a loop while the model says so, for sides whose parts take time in proportion. Returns how often it did.
int splits_in(int loops, loop_split& model, float on_cores, float on_device, float overhead = 0) {
  int splits = 0;
  for (int loop = 0; loop < loops; ++loop) {
    if (!model.is_worthwhile(1e6F, 1e6F)) continue;
    const float cores_end = overhead + on_cores * (1 - model.device_part());
    model.add_run(cores_end, std::max(cores_end, on_device * model.device_part()));
    ++splits;
  }
  return splits;
}

}  // namespace

TEST_CASE("a split loop runs every iteration once, the first ones on the device") {
  test::with_each_pool(
      [](tandem::runtime& rt) {
        auto marks = rt.alloc<int>(3001);
        run_with_even_sides(rt, marks,
                            [&] { rt.for_each(anywhere, 1001, mark_tile{}, tandem::tiled(marks, 3)).get(); });
        CHECK(count_of(marks, by_device) == 1500);
        CHECK(count_of(marks, by_core) == 1501);
        CHECK(marks[1499] == by_device);
      },
      "sim");
}

TEST_CASE("a loop of teams over two dimensions can be split in the middle of a row") {
  tandem::runtime rt({.threads = 2, .devices = "sim"});
  auto marks = rt.alloc<int>(35);
  const tandem::slice2d<int> cells(marks.data(), 5, 7, 7);
  run_with_even_sides(rt, marks, [&] {
    rt.for_each(anywhere, tandem::extents{5, 7}, mark_cell{}, tandem::tiled(cells, tandem::extents{1, 1})).get();
  });
  CHECK(count_of(marks, by_device) == 17);
  CHECK(count_of(marks, by_core) == 18);
}

TEST_CASE("each loop of a chain follows both parts of the one before") {
  tandem::runtime rt({.threads = 2, .devices = "sim"});
  auto values = rt.alloc<int>(64), next = rt.alloc<int>(64);
  const auto step = [](std::size_t, tandem::in<int> around, tandem::out<int> own) {
    own[0] = *std::ranges::min_element(around) + 1;
  };
  run_with_even_sides(rt, values, [&] {
    for (int round = 0; round < 20; ++round) {
      rt.for_each(anywhere, 64, step, tandem::tiled(values, 1, 64), tandem::tiled(next, 1));
      rt.for_each(anywhere, 64, step, tandem::tiled(next, 1, 64), tandem::tiled(values, 1));
    }
    rt.wait();
  });
  CHECK(count_of(values, 40) == 64);
  CHECK(rt.stats().cpu_tasks + rt.stats().gpu_tasks > 80);
}

TEST_CASE("a failure in either part fails the loop under its name, once, and skips its dependants") {
  for (const std::size_t failing : {0, 99}) {
    tandem::runtime rt({.threads = 2, .devices = "sim"});
    auto marks = rt.alloc<int>(100);
    bool fails = false, followed = false;
    run_with_even_sides(rt, marks, [&] {
      const auto loop =
          rt.for_each(anywhere.named("marking"), 100, mark_tile{fails ? failing : SIZE_MAX}, tandem::tiled(marks, 1));
      if (!std::exchange(fails, true)) return loop.get();
      const auto later = rt.submit([&](tandem::in<int>) { followed = true; }, marks);
      const std::string message = test::message_of([&] { loop.get(); });
      CHECK_MENTIONS(message, "refused");
      CHECK_MENTIONS(message, "marking");
      CHECK_THROWS(later.get());
    });
    CHECK(!followed);
    CHECK_NOTHROW(rt.wait());
  }
}

TEST_CASE("a loop whose iterations may add to one element is never split") {
  tandem::runtime rt({.threads = 2, .devices = "sim"});
  auto marks = rt.alloc<int>(100), count = rt.alloc<int>(1);
  const auto tiles = tandem::tiled(marks, 1);
  run_with_even_sides(rt, marks, [&] { rt.for_each(anywhere, 100, mark_and_count{}, tiles, count).get(); });
  CHECK(ran_on_one_side(marks));
  run_with_even_sides(rt, marks, [&] { rt.for_each(anywhere, 100, mark_through_pointer{count.data()}, tiles).get(); });
  CHECK(ran_on_one_side(marks));
}

TEST_CASE("a loop is split if the rows that it reads lie between those that it writes, but not if they overlap") {
  constexpr std::size_t rows = 500;
  const auto mark_row = [](std::size_t, std::size_t, tandem::in2d<int>, tandem::inout2d<int> tile) {
    tile(0, 0) += mark();
  };
  for (const std::size_t read_column : {0, 1}) {
    tandem::runtime rt({.threads = 2, .devices = "sim"});
    auto marks = rt.alloc<int>(2 * rows);
    const tandem::slice2d<int> written(marks.data(), rows, 1, 2), read(marks.data() + read_column, rows, 1, 2);
    run_with_even_sides(rt, marks, [&] {
      rt.for_each(anywhere, tandem::extents{rows, 1}, mark_row, read, tandem::tiled(written, tandem::extents{1, 1}))
          .get();
    });
    CHECK(count_of(marks, by_device) + count_of(marks, by_core) == rows);
    CHECK((count_of(marks, by_device) == rows / 2) == (read_column == 1));
  }
}

TEST_CASE("neither a recorded loop nor one that writes cached memory is split") {
  tandem::runtime rt({.threads = 2, .devices = "sim"});
  auto marks = rt.alloc<int>(100), cached = rt.alloc<int>(100, tandem::memory::cached);
  const tandem::graph recorded =
      rt.record([&](tandem::recorder& r) { r.for_each(anywhere, 100, mark_tile{}, tandem::tiled(marks, 1)); });
  run_with_even_sides(rt, marks, [&] { rt.replay(recorded).get(); });
  CHECK(ran_on_one_side(marks));
  run_with_even_sides(rt, cached, [&] { rt.for_each(anywhere, 100, mark_tile{}, tandem::tiled(cached, 1)).get(); });
  CHECK(ran_on_one_side(cached));
}

TEST_CASE("a loop is split only if it is long, and the sides are close") {
  CHECK(loop_split().is_worthwhile(1e6F, 3e6F));
  CHECK(!loop_split().is_worthwhile(1e6F, 5e6F));
  CHECK(!loop_split().is_worthwhile(3e4F, 3e4F));
  CHECK(!loop_split().is_worthwhile(1e6F, 0));
}

TEST_CASE("the parts of a split loop come to end together, whichever side was misjudged") {
  for (const float on_device : {0.5e6F, 1.5e6F}) {
    loop_split model;
    CHECK(splits_in(50, model, 1e6F, on_device) == 50);
    CHECK(model.device_part() == doctest::Approx(1e6F / (1e6F + on_device)).epsilon(0.04));
  }
}

TEST_CASE("a split that has proved no quicker is given up, and tried again only rarely") {
  loop_split model;
  CHECK(splits_in(100, model, 1e6F, 1e6F, 1e6F) == 5);
  const int later = splits_in(10'000, model, 1e6F, 1e6F, 1e6F);
  CHECK(later > 0);
  CHECK(later < 100);
}
