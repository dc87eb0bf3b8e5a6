// Graphs that run as kernels: the host's guesses at their branches, and what comes after them in their stream.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <algorithm>
#include <vector>

using tandem::on_gpu;
using tandem::variable;

namespace {

// Adds a letter to a log, whose first element is its length. It is heavy, so its graphs run as kernels.
struct append {
  static constexpr bool heavy = true;

  TANDEM_FN void operator()(std::size_t, char letter, tandem::inout<int> log) const {
    log[static_cast<std::size_t>(++log[0])] = static_cast<unsigned char>(letter);
  }
};

class letter_log {
 public:
  explicit letter_log(tandem::runtime& rt) : cells(rt.alloc<int>(400)) {}

  template <class Submitter>
  auto add(Submitter& to, char letter) {
    return to.for_each(on_gpu, 1, append{}, letter, cells);
  }

  // Call when no task has the log. Leaves it empty.
  std::string take() { return {cells.begin() + 1, cells.begin() + 1 + std::exchange(cells[0], 0)}; }

  tandem::buffer<int> cells;
};

struct less_one {
  TANDEM_FN int operator()(int left) const { return left - 1; }
};

struct is_positive {
  TANDEM_FN bool operator()(int left) const { return left > 0; }
};

struct has_bit {
  TANDEM_FN bool operator()(int value, int bit) const { return (value >> bit & 1) != 0; }
};

struct refuse_at {
  TANDEM_FN void operator()(int left, int refused, tandem::inout<int>) const {
    if (left == refused) tandem::fail("refused");
  }
};

struct refuse_in_kernel {
  static constexpr bool heavy = true;

  TANDEM_FN void operator()(std::size_t, int left, int refused, tandem::inout<int> log) const {
    refuse_at{}(left, refused, log);
  }
};

struct hold_at {
  test::hold_device hold;

  TANDEM_FN void operator()(int left, int held, tandem::inout<int> log) const {
    if (left == held) hold(log);
  }
};

// Repeats the body `left` times, and at least once.
template <class Body>
void count_down(tandem::recorder& r, variable<int> left, Body body) {
  r.repeat_while([&] {
    body();
    r.assign(on_gpu, left, r.submit(on_gpu, less_one{}, left));
    return r.submit(on_gpu, is_positive{}, left);
  });
}

std::string times(int count, char letter) { return std::string(static_cast<std::size_t>(count), letter); }

// Each of these takes the host several looks at every stream.
void run_kernels_elsewhere(tandem::runtime& rt) {
  letter_log other(rt);
  for (int i = 0; i < 5; ++i) other.add(rt, 'o').get();
  CHECK(other.take() == "ooooo");
}

}  // namespace

TEST_CASE("a replay that waits in a stream does not take the progress of the one before for its own" *
          doctest::skip(test::launches_block())) {
  tandem::runtime rt(test::on_device());
  letter_log log(rt);
  test::holding holding(rt);
  const tandem::graph graph = rt.record([&](tandem::recorder& r) {
    const variable<int> left = r.parameter<int>(), held = r.parameter<int>();
    count_down(r, left, [&] { log.add(r, 'a'); });
    r.submit(on_gpu, hold_at{holding.task()}, left, held, log.cells);
    log.add(r, '.');
  });
  rt.replay(graph, 2, 0);
  rt.replay(graph, 7, -1);
  rt.replay(graph, 3, -1);
  holding.await_start();
  run_kernels_elsewhere(rt);
  holding.release();
  rt.wait();
  CHECK(log.take() == "aa.aaaaaaa.aaa.");
  CHECK(rt.stats().gpu_tasks == 5 + 4 * (2 + 7 + 3) + 2 * 3);
  CHECK(rt.stats().batches == 0);
}

TEST_CASE("launches that were enqueued for a loop that has ended do nothing in the next graph's loop") {
  tandem::runtime rt(test::on_device());
  letter_log log(rt);
  const auto record_loop = [&](char letter) {
    return rt.record([&](tandem::recorder& r) { count_down(r, r.parameter<int>(), [&] { log.add(r, letter); }); });
  };
  const tandem::graph first = record_loop('a'), second = record_loop('b');
  const tandem::graph straight = rt.record([&](tandem::recorder& r) { log.add(r, '-'); });
  std::string expected;
  for (const int count : {1, 2, 4, 5, 6, 19, 20, 21, 1}) {
    rt.replay(first, count);
    rt.replay(second, count);
    rt.replay(straight);
    expected += times(count, 'a') + times(count, 'b') + '-';
  }
  rt.wait();
  CHECK(log.take() == expected);
  CHECK(rt.stats().batches == 0);
}

TEST_CASE("every way through a row of branches and a loop runs just its own tasks") {
  tandem::runtime rt(test::on_device());
  letter_log log(rt);
  const tandem::graph graph = rt.record([&](tandem::recorder& r) {
    const variable<int> taken = r.parameter<int>(), left = r.parameter<int>();
    const auto if_bit = [&](variable<int> of, int bit, auto body) {
      r.run_if(r.submit(on_gpu, has_bit{}, of, bit), body);
    };
    if_bit(taken, 0, [&] { log.add(r, 'a'); });
    if_bit(taken, 1, [&] {
      log.add(r, 'b');
      if_bit(taken, 2, [&] { log.add(r, 'c'); });
    });
    count_down(r, left, [&] {
      log.add(r, 'd');
      if_bit(left, 0, [&] { log.add(r, 'e'); });
    });
    if_bit(taken, 3, [&] { log.add(r, 'f'); });
  });
  for (int taken = 0; taken < 16; ++taken) {
    const auto if_bit = [&](int bit, const std::string& text) { return (taken >> bit & 1) != 0 ? text : ""; };
    for (const auto& [left, loop] : {std::pair{0, "d"}, {1, "de"}, {2, "dde"}, {3, "dedde"}}) {
      const std::string letters = if_bit(0, "a") + if_bit(1, "b" + if_bit(2, "c")) + loop + if_bit(3, "f") + '.';
      const auto steering = static_cast<std::size_t>(3 + (taken >> 1 & 1) + 4 * std::max(left, 1));
      const std::uint64_t before = rt.stats().gpu_tasks;
      rt.replay(graph, taken, left);
      log.add(rt, '.').get();
      CHECK(log.take() == letters);
      CHECK(rt.stats().gpu_tasks - before == letters.size() + steering);
    }
  }
  CHECK(rt.stats().batches == 0);
}

TEST_CASE("a graph of kernels may have nothing before, within, between or after its branches") {
  tandem::runtime rt(test::on_device());
  letter_log log(rt);
  const tandem::graph graph = rt.record([&](tandem::recorder& r) {
    const variable<bool> outer = r.parameter<bool>(), inner = r.parameter<bool>(), never = r.parameter<bool>();
    const variable<int> left = r.parameter<int>();
    r.run_if(outer, [] {});
    r.repeat_while([&] { return never; });
    r.run_if(outer, [&] { r.run_if(inner, [&] { log.add(r, 'a'); }); });
    r.repeat_while([&] {
      count_down(r, left, [&] { log.add(r, 'b'); });
      return never;
    });
    r.run_if(inner, [&] { r.repeat_while([&] { return never; }); });
  });
  for (const bool outer : {false, true}) {
    for (const bool inner : {false, true}) {
      rt.replay(graph, outer, inner, false, 2);
      log.add(rt, '.').get();
      CHECK(log.take() == (outer && inner ? "abb." : "bb."));
    }
  }
  CHECK(rt.stats().batches == 0);
}

TEST_CASE("a failure in any iteration skips what follows the graph, and its stream then runs kernels and graphs") {
  tandem::runtime rt(test::on_device());
  letter_log log(rt);
  const tandem::graph graph = rt.record([&](tandem::recorder& r) {
    const variable<int> left = r.parameter<int>(), in_kernel = r.parameter<int>(), in_thread = r.parameter<int>();
    count_down(r, left, [&] {
      log.add(r, 'a');
      r.for_each(on_gpu.named("kernel"), 1, refuse_in_kernel{}, left, in_kernel, log.cells);
      r.submit(on_gpu.named("thread"), refuse_at{}, left, in_thread, log.cells);
    });
    log.add(r, '.');
  });
  constexpr int iterations = 20, none = -1;
  for (const bool in_kernel : {true, false}) {
    for (const int failing : {1, 2, 5, 9, iterations}) {
      const int left = iterations + 1 - failing;
      log.add(rt, '<');
      rt.replay(graph, iterations, in_kernel ? left : none, in_kernel ? none : left);
      log.add(rt, '>');
      rt.replay(graph, 2, none, none);
      CHECK(test::message_of([&] { rt.wait(); }) ==
            std::string(in_kernel ? "task \"kernel\"" : "task \"thread\"") + " failed: refused");
      log.add(rt, 'k');
      rt.replay(graph, 3, none, none).get();
      CHECK(log.take() == '<' + times(failing, 'a') + "kaaa.");
    }
  }
  CHECK(rt.stats().batches == 0);
}

TEST_CASE("a graph behind a kernel that fails does nothing, and leaves the stream usable") {
  tandem::runtime rt(test::on_device());
  letter_log log(rt);
  const tandem::graph graph =
      rt.record([&](tandem::recorder& r) { count_down(r, r.parameter<int>(), [&] { log.add(r, 'a'); }); });
  test::gate submitted;
  rt.submit([&](tandem::inout<int>) { submitted.pass(); }, log.cells);
  rt.for_each(on_gpu.named("first"), 1, refuse_in_kernel{}, 0, 0, log.cells);
  rt.replay(graph, 5);
  submitted.open();
  CHECK(test::message_of([&] { rt.wait(); }) == "task \"first\" failed: refused");
  rt.replay(graph, 2);
  log.add(rt, '.').get();
  CHECK(log.take() == "aa.");
}

TEST_CASE("a cancellation in any iteration ends the graph there, and its stream then runs kernels and graphs" *
          doctest::skip(test::launches_block())) {
  tandem::runtime rt(test::on_device());
  letter_log log(rt);
  constexpr int iterations = 20, none = -1;
  for (const int last : {1, 2, 5, 9, iterations}) {
    test::holding holding(rt);
    const tandem::graph graph = rt.record([&](tandem::recorder& r) {
      const variable<int> left = r.parameter<int>(), held = r.parameter<int>();
      count_down(r, left, [&] {
        log.add(r, 'a');
        r.submit(on_gpu, hold_at{holding.task()}, left, held, log.cells);
      });
      log.add(r, '.');
    });
    const tandem::group doomed;
    const auto replay = [&](tandem::inout<int>) { rt.replay(graph, iterations, iterations + 1 - last); };
    rt.submit(tandem::on_cpu.within(doomed), replay, log.cells);
    holding.await_start();
    doomed.cancel();
    run_kernels_elsewhere(rt);
    holding.release();
    CHECK_THROWS_AS(doomed.wait(), tandem::cancelled);
    log.add(rt, 'k');
    rt.replay(graph, 3, none).get();
    CHECK(log.take() == times(last, 'a') + "kaaa.");
  }
  CHECK(rt.stats().batches == 0);
}
