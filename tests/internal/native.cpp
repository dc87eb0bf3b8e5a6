// Native tasks on sim, whose streams are threads that run functions in order.
#include "runtime/sim/stream.hpp"
#include "scheduler/gpu/tuning.hpp"
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <tandem/pipeline.hpp>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <vector>

using namespace std::chrono_literals;
using tandem::anywhere;
using tandem::in;
using tandem::inout;
using tandem::memory;
using tandem::on_gpu;
using tandem::out;
using test::message_of;

namespace {

using stream = tandem::native_stream<tandem::detail::sim::stream*>;

tandem::options on_sim(unsigned threads = 2) { return {.threads = threads, .devices = "sim"}; }

struct mix {
  void operator()(in<unsigned> from, inout<unsigned> to) const {
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = to[i] * 3 + from[i] + 1;
  }
};

struct mix_in_stream {
  void operator()(stream on, in<unsigned> from, inout<unsigned> to) const {
    on.get()->enqueue([=] { mix{}(from, to); });
  }
};

struct add_one {
  void operator()(stream on, inout<int> x) const {
    on.get()->enqueue([=] { test::increment{}(x); });
  }
};

struct hold {
  test::gate* until;
  void operator()(stream on, out<int>) const {
    on.get()->enqueue([until = until] { until->pass(); });
  }
};

struct trap {
  void operator()(stream on, out<int>) const {
    on.get()->enqueue([] { throw std::runtime_error("a trap"); });
  }
};

// A heavy loop makes its graph run as kernels.
struct count_laps {
  static constexpr bool heavy = true;
  void operator()(std::size_t, inout<int> laps) const { ++std::atomic_ref(laps[0]); }
};

// Sleeps for as long as each side is told to, and records the side.
auto lopsided(std::chrono::microseconds on_core, std::chrono::microseconds on_stream) {
  return tandem::either{[=](out<int> side) { std::this_thread::sleep_for(on_core), side[0] = 0; },
                        [=](stream on, out<int> side) {
                          on.get()->enqueue([=] { std::this_thread::sleep_for(on_stream), side[0] = 1; });
                        }};
}

}  // namespace

TEST_CASE("native tasks are ordered with all others, in every kind of memory") {
  constexpr std::size_t size = 64;
  unsigned threads = 2;
  SUBCASE("with one thread for the streams") {}
  SUBCASE("with several") { threads = 16; }
  for (const memory kind : {memory::shared, memory::device, memory::cached}) {
    CAPTURE(kind);
    tandem::runtime rt(on_sim(threads));
    auto x = rt.alloc<unsigned>(2 * size, kind);
    std::vector<unsigned> expected(x.size());
    std::mt19937 random(7);
    for (int step = 0; step < 600; ++step) {
      const std::size_t count = 1 + random() % 16;
      std::size_t from = random() % (size - count), to = size + random() % (size - count);
      if (random() % 2 == 0) std::swap(from, to);
      mix{}(std::span(expected).subspan(from, count), std::span(expected).subspan(to, count));
      const auto submit = [&](const auto& policy, auto fn) {
        rt.submit(policy, fn, x.slice(from, count), x.slice(to, count));
      };
      switch (random() % (kind == memory::device ? 5 : 6)) {
        case 0: submit(on_gpu, mix{}); break;
        case 1: submit(anywhere, tandem::either{mix{}, mix_in_stream{}}); break;
        case 2: submit(on_gpu.priority(tandem::priority::high), mix_in_stream{}); break;
        case 5: submit(tandem::on_cpu, tandem::either{mix{}, mix_in_stream{}}); break;
        default: submit(on_gpu, mix_in_stream{});
      }
    }
    std::vector<unsigned> found(x.size());
    rt.copy(x, found).get();
    CHECK(found == expected);
  }
}

TEST_CASE("a native task is handed the device's copy of cached memory, in lists too") {
  tandem::runtime rt(on_sim());
  auto x = rt.alloc<int>(2, memory::cached);
  const auto differs = [host = x.data()](stream on, tandem::list<out<int>> parts, out<int> last) {
    on.get()->enqueue([=] { parts[0][0] = last[0] = parts[0].data() != host && last.data() != host + 1 ? 1 : -1; });
  };
  rt.submit(on_gpu, differs, std::vector{x.slice(0, 1)}, x.slice(1, 1));
  CHECK(rt.submit(test::sum{}, x).get() == 2);
}

TEST_CASE("a native task holds no worker, needs none, and is finished only when its stream is") {
  tandem::runtime rt(on_sim(1));
  auto x = rt.alloc<int>(1), y = rt.alloc<int>(1);
  test::gate device, core;
  const auto held = rt.submit(on_gpu.named("held"), hold{&device}, x);
  CHECK(rt.submit([] { return 5; }).get() == 5);
  rt.submit([&] { core.pass(); });
  rt.submit(on_gpu, add_one{}, y).get();
  CHECK(y[0] == 1);
  CHECK_FALSE(held.done());
  CHECK_MENTIONS(rt.stall_report(), "\"held\"");
  device.open();
  held.get();
  core.open();
  rt.wait();
  CHECK(rt.stats().gpu_tasks == 2);
}

TEST_CASE("a chain enters one stream before its first task is over") {
  tandem::runtime rt(on_sim());
  auto x = rt.alloc<int>(1);
  test::gate device, all_called;
  std::vector<void*> streams;
  rt.submit(on_gpu, hold{&device}, x);
  const auto link = [&](stream on, inout<int> value) {
    add_one{}(on, value);
    streams.push_back(on.get());
    if (streams.size() == 5) all_called.open();
  };
  for (int i = 0; i < 5; ++i) rt.submit(on_gpu, link, x);
  all_called.pass();
  device.open();
  rt.wait();
  CHECK(x[0] == 5);
  CHECK(std::set(streams.begin(), streams.end()).size() == 1);
}

TEST_CASE("slow functions are called side by side, but one at a time for each stream") {
  struct calls_in_stream {
    explicit calls_in_stream(stream) {}
    std::atomic<int> count{0};
  };
  tandem::runtime rt(on_sim(16));
  std::atomic<int> calls{0};
  std::atomic<bool> overlapped{false};
  const auto slow = [&](stream on) {
    std::atomic<int>& here = on.local<calls_in_stream>().count;
    CHECK(here++ == 0);
    if (calls++ != 0) overlapped = true;
    std::this_thread::sleep_for(1ms);
    --calls, --here;
  };
  for (int round = 0; round < 100 && !overlapped; ++round) {
    for (int i = 0; i < 32; ++i) rt.submit(on_gpu, slow);
    rt.wait();
  }
  CHECK(overlapped);
}

TEST_CASE("with every stream taken, an urgent task still runs and a cancelled one never does") {
  tandem::runtime rt(on_sim());
  auto held = rt.alloc<int>(tandem::detail::tuning::native_streams), x = rt.alloc<int>(2);
  test::gate device;
  for (std::size_t i = 0; i < held.size(); ++i) rt.submit(on_gpu, hold{&device}, held.slice(i, 1));
  const tandem::group unwanted;
  const auto skipped = rt.submit(on_gpu.within(unwanted), add_one{}, x.slice(0, 1));
  rt.submit(on_gpu.priority(tandem::priority::high), add_one{}, x.slice(1, 1)).get();
  unwanted.cancel();
  device.open();
  CHECK_THROWS_AS(skipped.get(), tandem::cancelled);
  CHECK(x[0] == 0);
  CHECK(x[1] == 1);
}

TEST_CASE("a native task gets a stream from endless graphs, and a fault ends them whether they have one or not") {
  tandem::runtime rt(on_sim());
  auto laps = rt.alloc<int>(tandem::detail::tuning::native_streams + 2), x = rt.alloc<int>(1);
  std::vector<tandem::task<void>> replays;
  for (std::size_t i = 0; i < laps.size(); ++i) {
    const tandem::graph endless = rt.record([&](tandem::recorder& r) {
      r.repeat_while([&] {
        r.for_each(on_gpu, 1, count_laps{}, laps.slice(i, 1));
        return r.parameter<bool>();
      });
    });
    replays.push_back(rt.replay(endless, true));
  }
  for (int& each : laps) {
    while (std::atomic_ref(each).load() == 0) std::this_thread::yield();
  }
  rt.submit(on_gpu, add_one{}, x).get();
  CHECK(x[0] == 1);
  CHECK_MENTIONS(message_of([&] { rt.submit(on_gpu, trap{}, x).get(); }), "a simulated fault");
  for (const tandem::task<void>& each : replays) CHECK_MENTIONS(message_of([&] { each.get(); }), "a simulated fault");
}

TEST_CASE("a stream makes each of its locals once, and destroys it with the runtime") {
  static std::atomic<int> alive{0};
  struct workspace {
    explicit workspace(stream of) : owner(of) { ++alive; }
    ~workspace() { --alive; }
    void* owner;
  };
  {
    tandem::runtime rt(on_sim());
    const auto check = [](stream on) { CHECK(on.local<workspace>().owner == on.get()); };
    for (int i = 0; i < 20; ++i) rt.submit(on_gpu, check).get();
    CHECK(alive >= 1);
    CHECK(alive <= tandem::detail::tuning::native_streams);
  }
  CHECK(alive == 0);
}

TEST_CASE("a native task's arguments outlast its work, and their destructors may wait for native tasks") {
  tandem::runtime rt(on_sim());
  auto x = rt.alloc<int>(1), y = rt.alloc<int>(1);
  const auto wait_and_delete = [&](const int* value) {
    rt.submit(on_gpu, add_one{}, y).get();
    delete value;
  };
  const auto copy = [](stream on, const std::shared_ptr<const int>& value, out<int> to) {
    on.get()->enqueue([to, from = value.get()] { std::this_thread::sleep_for(2ms), to[0] = *from; });
  };
  rt.submit(on_gpu, copy, std::shared_ptr<const int>(new int(9), wait_and_delete), x).get();
  CHECK(x[0] == 9);
  CHECK(y[0] == 1);
}

TEST_CASE("an exception reaches the waiter once what was enqueued is over, and readers are skipped") {
  tandem::runtime rt(on_sim());
  auto x = rt.alloc<int>(1);
  const auto give_up = [](stream on, out<int> value) {
    on.get()->enqueue([=] { std::this_thread::sleep_for(5ms), value[0] = 7; });
    throw std::out_of_range("half way");
  };
  rt.submit(on_gpu, give_up, x);
  const auto reader = rt.submit(on_gpu, add_one{}, x);
  CHECK(message_of<std::out_of_range>([&] { reader.get(); }) == "half way");
  CHECK(x[0] == 7);
  rt.submit(on_gpu, add_one{}, x).get();
  CHECK(x[0] == 8);
}

TEST_CASE("a fault fails the native tasks in flight by name, and those with two implementations go to the cores") {
  tandem::runtime rt(on_sim());
  auto x = rt.alloc<int>(1), y = rt.alloc<int>(1);
  const auto doomed = rt.submit(on_gpu.named("doomed"), trap{}, x);
  const auto reader = rt.submit(on_gpu, add_one{}, x);
  CHECK_MENTIONS(message_of([&] { doomed.get(); }), "failed (a simulated fault) while task \"doomed\" was on it");
  CHECK_THROWS_AS(reader.get(), tandem::error);
  CHECK_MENTIONS(message_of([&] { rt.submit(on_gpu, add_one{}, y).get(); }), "the GPU has failed");
  for (int i = 0; i < 5; ++i) rt.submit(anywhere, tandem::either{test::increment{}, add_one{}}, y).get();
  CHECK(y[0] == 5);
}

TEST_CASE("a fault in the middle of other streams' calls leaves no task unfinished") {
  tandem::runtime rt(on_sim(16));
  auto x = rt.alloc<int>(64);
  const auto slow = [](stream on, inout<int> value) { std::this_thread::sleep_for(300us), add_one{}(on, value); };
  std::vector<tandem::task<void>> tasks;
  tasks.reserve(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    tasks.push_back(i == 20 ? rt.submit(on_gpu, trap{}, x.slice(i, 1)) : rt.submit(on_gpu, slow, x.slice(i, 1)));
  }
  for (std::size_t i = 0; i < x.size(); ++i) {
    try {
      tasks[i].get();
      CHECK(x[i] == 1);
    } catch (const tandem::error& failure) {
      CHECK_MENTIONS(std::string(failure.what()), "a simulated fault");
    }
  }
}

TEST_CASE("a native function that waits for itself gets an error") {
  tandem::runtime rt(on_sim());
  CHECK_MENTIONS(message_of([&] { rt.submit(on_gpu, [&](stream) { rt.wait(); }).get(); }), "cannot wait for tasks");
}

TEST_CASE("a task that takes another vendor's stream is refused, or runs on the cores") {
  const auto on_cuda = [](tandem::cuda_stream, inout<int>) { FAIL("there is no CUDA here"); };
  for (const char* devices : {"sim", "none"}) {
    tandem::runtime rt({.threads = 2, .devices = devices});
    auto x = rt.alloc<int>(1);
    CHECK_MENTIONS(message_of([&] { rt.submit(on_gpu, on_cuda, x); }), "tandem::anywhere");
    rt.submit(anywhere, tandem::either{test::increment{}, on_cuda}, x).get();
    CHECK(x[0] == 1);
  }
}

TEST_CASE("a task with two implementations goes to the faster, and the profile says why") {
  for (const bool device_is_faster : {true, false}) {
    CAPTURE(device_is_faster);
    tandem::runtime rt({.threads = 2, .devices = "sim", .trace = "/dev/null", .gpus = 2});
    auto sides = rt.alloc<int>(20);
    const auto work = device_is_faster ? lopsided(20ms, 0ms) : lopsided(0ms, 20ms);
    for (std::size_t i = 0; i < sides.size(); ++i) rt.submit(anywhere, work, sides.slice(i, 1)).get();
    const int on_device = std::accumulate(sides.begin(), sides.end(), 0);
    CHECK((device_is_faster ? on_device : 20 - on_device) >= 16);

    const tandem::profile summary = rt.profile();
    REQUIRE(summary.types.size() == 1);
    const auto& placements = summary.types[0].placements;
    const auto usual = std::ranges::max(placements, {}, &tandem::profile::placement::tasks);
    CHECK(usual.device == (device_is_faster ? "sim" : "cpu"));
    CHECK(usual.predicted > 0);
    CHECK(std::ranges::any_of(placements, [&](const auto& each) { return each.device != usual.device; }));
  }
}

TEST_CASE("native tasks can be children, and can be recorded") {
  tandem::runtime rt(on_sim(1));
  auto x = rt.alloc<int>(1);
  rt.submit([&](inout<int> same) { rt.submit(on_gpu, add_one{}, same).get(), rt.submit(on_gpu, add_one{}, same); }, x);
  const tandem::graph three = rt.record([&](tandem::recorder& tasks) {
    tasks.submit(on_gpu, add_one{}, x);
    tasks.submit(on_gpu, test::increment{}, x);
    tasks.submit(anywhere, tandem::either{test::increment{}, add_one{}}, x);
  });
  for (int i = 0; i < 10; ++i) rt.replay(three);
  rt.wait();
  CHECK(x[0] == 32);
}

TEST_CASE("resident workers still serve while a native task runs") {
  tandem::runtime rt(on_sim());
  auto held = rt.alloc<int>(1);
  auto x = rt.alloc<int>(1);
  test::gate device;
  rt.submit(on_gpu, hold{&device}, held);
  rt.submit(on_gpu, test::increment{}, x).get();
  CHECK(x[0] == 1);
  device.open();
  rt.wait();
}

TEST_CASE("a pipeline's stages may be native") {
  tandem::runtime rt(on_sim());
  std::vector<int> seen;
  const auto count = [next = 0](out<int> block) mutable { return (block[0] = next++) < 4; };
  tandem::pipeline(rt, 2)
      .source(tandem::on_cpu, count, tandem::new_block(1))
      .parallel(on_gpu, add_one{})
      .serial(on_gpu, add_one{})
      .serial(tandem::on_cpu, [&](in<int> block) { seen.push_back(block[0]); })
      .run()
      .get();
  CHECK(seen == std::vector{2, 3, 4, 5});
}
