// Graphs that loop until they are told to stop hold up only their dependants, however many they are.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <algorithm>
#include <vector>

using tandem::on_gpu;
using tandem::priority;
using tandem::variable;
using tandem::detail::gpu::word;
namespace machine = tandem::detail::gpu::machine;

namespace {

constexpr std::size_t streams = 8;  // for high priority, and as many for the rest
constexpr word go_on = 0, stop = 1, give_up = 2;

struct on_workers {
  TANDEM_FN void operator()(std::size_t i, tandem::inout<unsigned> x) const { ++x[i]; }
};

// The resident workers cannot run it, so its graphs run as kernels.
struct in_stream : on_workers {
  static constexpr bool heavy = true;
};

struct next_lap {
  TANDEM_FN unsigned operator()(unsigned lap) const { return lap + 1; }
};

struct heed_order {
  word *order, *laps;

  TANDEM_FN bool operator()(unsigned lap) const {
    machine::store_host(*laps, lap);
    const word given = machine::load_host(*order);
    if (given == give_up) tandem::fail("told to give up");
    return given == go_on;
  }
};

struct give_order {
  word* order;

  TANDEM_FN void operator()() const { machine::store_host(*order, stop); }
};

struct give_order_in_kernel {
  static constexpr bool heavy = true;
  word* order;

  TANDEM_FN void operator()(std::size_t) const { machine::store_host(*order, stop); }
};

struct write_down {
  TANDEM_FN void operator()(unsigned lap, tandem::out<unsigned> to) const { to[0] = lap; }
};

// Independent graphs. Each has a task before its loop and one after, and counts its iterations in two ways.
template <class Body>
class endless_loops {
 public:
  endless_loops(tandem::runtime& rt, std::size_t count)
      : rt_(rt), words_(rt.alloc<word>(1 + count)), cells_(rt.alloc<unsigned>(cells_of_each * count)) {
    for (std::size_t i = 0; i < count; ++i) {
      graphs_.push_back(rt.record([&](tandem::recorder& r) {
        const variable<unsigned> lap = r.parameter<unsigned>();
        r.for_each(on_gpu, 1, Body{}, cell(i, entered));
        r.repeat_while([&] {
          r.for_each(on_gpu, 1, Body{}, cell(i, iterated));
          r.assign(on_gpu, lap, r.submit(on_gpu, next_lap{}, lap));
          return r.submit(on_gpu.named("heed"), heed_order{order(), &words_[1 + i]}, lap);
        });
        r.submit(on_gpu, write_down{}, lap, cell(i, last_lap));
      }));
    }
  }

  // Each replay is the child of a task with that policy. Returns when all have been submitted.
  template <class Policy>
  std::vector<tandem::task<void>> start(const Policy& policy) {
    std::ranges::fill(words_, 0);
    std::ranges::fill(cells_, 0);
    submitted_ = 0;
    std::vector<tandem::task<void>> parents;
    for (std::size_t i = 0; i < graphs_.size(); ++i) {
      const auto replay = [this, i](tandem::inout<unsigned>) {
        rt_.replay(graphs_[i], 0U);
        ++submitted_;
      };
      parents.push_back(rt_.submit(policy, replay, cells_.slice(cells_of_each * i, cells_of_each)));
    }
    while (submitted_ != graphs_.size()) std::this_thread::yield();
    return parents;
  }

  // Returns when at least `count` of the loops have run so many iterations.
  void await_laps(word laps, std::size_t count) {
    const auto has_run = [&](word& each) { return std::atomic_ref(each).load() >= laps; };
    while (static_cast<std::size_t>(std::count_if(words_.begin() + 1, words_.end(), has_run)) < count)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
  }

  word* order() { return words_.data(); }
  void tell(word what) { std::atomic_ref(*order()).store(what); }

  // Call when they have ended. Returns how many tasks they should have run.
  std::uint64_t check_each_task_ran_once() {
    std::uint64_t tasks = 0;
    for (std::size_t i = 0; i < graphs_.size(); ++i) {
      REQUIRE(cell(i, entered)[0] == 1);
      REQUIRE(cell(i, iterated)[0] == words_[1 + i]);
      REQUIRE(cell(i, last_lap)[0] == words_[1 + i]);
      tasks += 2 + 4 * words_[1 + i];
    }
    return tasks;
  }

 private:
  static constexpr std::size_t entered = 0, iterated = 1, last_lap = 2, cells_of_each = 3;

  tandem::slice<unsigned> cell(std::size_t graph, std::size_t which) {
    return cells_.slice(cells_of_each * graph + which, 1);
  }

  tandem::runtime& rt_;
  tandem::buffer<word> words_;  // the order, and then each loop's latest lap
  tandem::buffer<unsigned> cells_;
  std::vector<tandem::graph> graphs_;
  std::atomic<std::size_t> submitted_{0};
};

}  // namespace

TEST_CASE_TEMPLATE("kernels, copies and tasks of every priority run beside endless graphs of every priority", Body,
                   in_stream, on_workers) {
  tandem::runtime rt(test::on_device());
  endless_loops<Body> loops(rt, streams + 2);
  for (const priority of_graphs : {priority::normal, priority::high, priority::low}) {
    CAPTURE(of_graphs);
    loops.start(tandem::on_cpu.priority(of_graphs));
    loops.await_laps(1, streams);
    auto x = rt.alloc<unsigned>(40), y = rt.alloc<unsigned>(40);
    auto on_device = rt.alloc<unsigned>(40, tandem::memory::device);
    for (const priority level : {priority::normal, priority::high, priority::low}) {
      rt.for_each(on_gpu.priority(level), x.size(), in_stream{}, x).get();
      rt.for_each(on_gpu.priority(level), x.size(), on_workers{}, x).get();
    }
    rt.copy(x, on_device);
    rt.copy(on_device, y).get();
    CHECK(std::ranges::count(y, 6U) == 40);
    loops.tell(stop);
    rt.wait();
    loops.check_each_task_ran_once();
  }
}

TEST_CASE_TEMPLATE("endless graphs all advance, each task runs once, and a graph behind them can end them", Body,
                   in_stream, on_workers) {
  tandem::runtime rt(test::on_device());
  endless_loops<Body> loops(rt, 2 * streams + 1);
  const tandem::graph ending = rt.record([&](tandem::recorder& r) {
    if constexpr (std::is_same_v<Body, in_stream>) {
      r.for_each(on_gpu, 1, give_order_in_kernel{loops.order()});
    } else {
      r.submit(on_gpu, give_order{loops.order()});
    }
  });
  loops.start(tandem::on_cpu);
  loops.await_laps(test::scaled(800), 2 * streams + 1);
  rt.replay(ending);
  rt.wait();
  CHECK(rt.stats().gpu_tasks == loops.check_each_task_ran_once() + 1);
}

TEST_CASE("endless graphs of low priority advance beside those of normal priority") {
  tandem::runtime rt(test::on_device());
  endless_loops<in_stream> normal(rt, streams + 2), low(rt, 2);
  normal.start(tandem::on_cpu);
  normal.await_laps(1, streams);
  low.start(tandem::on_cpu.priority(priority::low));
  low.await_laps(test::scaled(800), 2);
  normal.tell(stop);
  low.tell(stop);
  rt.wait();
  CHECK(rt.stats().gpu_tasks == normal.check_each_task_ran_once() + low.check_each_task_ran_once());
}

TEST_CASE_TEMPLATE("endless graphs that take turns can be cancelled or fail, and then start from their beginning", Body,
                   in_stream, on_workers) {
  tandem::runtime rt(test::on_device());
  endless_loops<Body> loops(rt, streams + 3);

  const tandem::group doomed;
  loops.start(tandem::on_cpu.within(doomed));
  loops.await_laps(1, streams + 3);
  doomed.cancel();
  CHECK_THROWS_AS(doomed.wait(), tandem::cancelled);

  const std::vector<tandem::task<void>> failing = loops.start(tandem::on_cpu);
  loops.await_laps(1, streams + 3);
  loops.tell(give_up);
  for (const tandem::task<void>& each : failing)
    CHECK(test::message_of([&] { each.get(); }) == "task \"heed\" failed: told to give up");

  loops.start(tandem::on_cpu);
  loops.await_laps(1, streams + 3);
  loops.tell(stop);
  rt.wait();
  loops.check_each_task_ran_once();
}

TEST_CASE("a task gets past more endless graphs of high priority than the workers' ring holds" *
          doctest::skip(test::sanitized)) {  // too slow there, beside other tests
  tandem::runtime rt(test::on_device());
  endless_loops<on_workers> loops(rt, tandem::detail::gpu::ring_slots + 64);
  loops.start(tandem::on_cpu.priority(priority::high));
  rt.submit(on_gpu, give_order{loops.order()});
  rt.wait();
  CHECK(rt.stats().gpu_tasks == loops.check_each_task_ran_once() + 1);
}
