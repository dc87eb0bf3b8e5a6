// Promise 2: every task runs once, whoever submits it and whenever.
#include "cpu/probes.hpp"
#include "support/tasks.hpp"

#include <algorithm>
#include <random>

namespace {

class tally {
 public:
  explicit tally(std::size_t tasks) : runs_(tasks) {}

  void note(std::size_t task) { runs_[task].fetch_add(1, std::memory_order_relaxed); }
  bool once_each(std::size_t begin, std::size_t end) const {
    return std::all_of(runs_.data() + begin, runs_.data() + end, [](const auto& runs) { return runs == 1; });
  }
  bool once_each() const { return once_each(0, runs_.size()); }

 private:
  std::vector<std::atomic<int>> runs_;
};

void spawn_tree(tandem::runtime* rt, tally* runs, std::size_t node, std::size_t nodes) {
  runs->note(node);
  for (const std::size_t child : {2 * node + 1, 2 * node + 2}) {
    if (child < nodes) rt->submit(spawn_tree, rt, runs, child, nodes);
  }
}

}  // namespace

TEST_CASE("tasks whose handles are dropped each run once, and are counted") {
  test::with_each_pool([](tandem::runtime& rt) {
    constexpr std::size_t tasks = test::sized(200'000);
    tally runs(tasks);
    for (std::size_t i = 0; i < tasks; ++i) rt.submit([&runs, i] { runs.note(i); });
    rt.wait();
    CHECK(runs.once_each());
    CHECK(rt.stats().cpu_tasks == tasks);
    CHECK(rt.stats().gpu_tasks == 0);
    CHECK(rt.stats().batches == 0);
    CHECK(rt.stats().bytes_copied == 0);
  });
}

TEST_CASE("a tree of tasks that submit tasks runs each once") {
  test::with_each_pool([](tandem::runtime& rt) {
    constexpr std::size_t nodes = test::sized(200'000);
    tally runs(nodes);
    rt.submit(spawn_tree, &rt, &runs, std::size_t{0}, nodes).get();
    CHECK(runs.once_each());
  });
}

TEST_CASE("with 8 outside threads submitting and waiting at once, each task runs once") {
  test::with_each_pool([](tandem::runtime& rt) {
    constexpr std::size_t each = test::sized(10'000);
    tally runs(8 * each);
    auto shared_count = rt.alloc<std::size_t>(1);
    std::atomic<int> early_returns{0};
    test::on_threads(8, [&](std::size_t thread) {
      const std::size_t first = thread * each;
      for (std::size_t i = first; i < first + each; i += 2) {
        const auto free = rt.submit([&runs, i] { runs.note(i); });
        rt.submit([&runs, i](tandem::inout<std::size_t> count) { runs.note(i + 1), ++count[0]; }, shared_count);
        if (i % 250 == 0) free.get();
        if (i % 1000 != 0) continue;
        rt.wait();
        if (!runs.once_each(first, i + 2)) ++early_returns;
      }
    });
    rt.wait();
    CHECK(early_returns == 0);
    CHECK(runs.once_each());
    CHECK(shared_count[0] == 4 * each);
  });
}

TEST_CASE("a task that many tasks wait for at once runs once") {
  test::with_each_pool([](tandem::runtime& rt) {
    constexpr std::size_t rounds = 300;
    tally runs(rounds);
    for (std::size_t i = 0; i < rounds; ++i) {
      rt.submit([&, i] {
        const auto wanted = rt.submit([&runs, i] { runs.note(i); });
        for (int waiter = 0; waiter < 4; ++waiter) rt.submit([wanted] { wanted.get(); });
        wanted.get();
      });
    }
    rt.wait();
    CHECK(runs.once_each());
  });
}

// A lost wake-up hangs here. The pauses straddle the moments at which workers and waiters go to sleep.
TEST_CASE("no round of submit and wait stalls, whenever the workers fall asleep") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::minstd_rand random(rt.threads());
    const auto pause = [&] { return std::chrono::nanoseconds(random() % 4 == 0 ? random() % 200'000 : 0); };
    std::size_t rounds = 0;
    std::size_t ran = 0;
    for (const auto end = test::clock::now() + std::chrono::seconds(1); rounds < 1'000'000 && test::clock::now() < end;
         ++rounds) {
      test::spin_for(pause());
      const auto task = rt.submit([&ran, span = pause()] { test::spin_for(span), ++ran; });
      if (rounds % 2 == 0) {
        task.get();
      } else {
        rt.wait();
      }
    }
    CHECK(ran == rounds);
  });
}

TEST_CASE("a task runs though nobody waits for it") {
  test::with_each_pool([](tandem::runtime& rt) {
    for (int round = 0; round < 50; ++round) {
      test::spin_for(std::chrono::microseconds(5 * round));
      const auto task = rt.submit([] {});
      REQUIRE(test::eventually([&] { return task.done(); }));
    }
  });
}

TEST_CASE("batching holds back neither a lone task nor a chain, though nobody waits and nothing more comes") {
  tandem::runtime rt({.threads = 2, .devices = "sim"});
  auto x = rt.alloc<int>(1);
  int submitted = 0;
  for (const int length : {1, 2, 1, 63, 1, 65, 1, 300}) {
    const std::uint64_t batches = rt.stats().batches;
    tandem::task<void> last;
    for (int i = 0; i < length; ++i, ++submitted) last = rt.submit(tandem::on_gpu, test::increment{}, x);
    if (length == 1) CHECK(rt.stats().batches == batches + 1);  // sent before submit returned
    REQUIRE(test::eventually([&] { return last.done(); }));
    CHECK(x[0] == submitted);
  }
}

TEST_CASE("no round of submit and wait stalls, whenever the device's lease ends and however it is delayed") {
  const test::variable delays("TANDEM_SIM_DELAYS", "1");
  tandem::runtime rt({.threads = 2, .devices = "sim"});
  auto x = rt.alloc<int>(1);
  std::minstd_rand random(1);
  for (int round = 1; round <= 300; ++round) {
    rt.submit(tandem::on_gpu, test::increment{}, x).get();
    REQUIRE(x[0] == round);
    test::spin_for(std::chrono::microseconds(random() % 2 == 0 ? 0 : 200 + random() % 150));  // the idle limit is 250
  }
}
