#include "cpu/probes.hpp"
#include "cpu/scratch_folder.hpp"
#include "support/support.hpp"

#include <tandem/pipeline.hpp>

#include <latch>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

using namespace std::chrono_literals;
using tandem::on_cpu;

namespace {

auto count_to(long end) {
  return [end, next = 0L]() mutable { return next < end ? std::optional(next++) : std::nullopt; };
}

// Pauses before each number, then blocks until all the earlier ones have been answered.
auto count_as_answered(long end, std::chrono::microseconds pause, const std::atomic<long>& answered) {
  return [end, pause, &answered, asked = 0L]() mutable {
    std::this_thread::sleep_for(pause);
    while (answered != asked) std::this_thread::yield();
    return asked < end ? std::optional(asked++) : std::nullopt;
  };
}

std::vector<long> first_numbers(std::size_t count) {
  std::vector<long> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

TEST_CASE("items change type from stage to stage, and reach a serial one in order however parallel ones mix them") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::vector<long> seen;
    tandem::pipeline(rt, 7)
        .source(on_cpu, count_to(2000))
        .parallel(on_cpu,
                  [](long n) {
                    if (n % 97 == 0) std::this_thread::sleep_for(200us);
                    return std::make_unique<std::string>(std::to_string(n));
                  })
        .parallel(on_cpu, [](std::unique_ptr<std::string>& text) { *text += "0"; })
        .serial(on_cpu, [&](std::unique_ptr<std::string> text) { seen.push_back(std::stol(*text) / 10); })
        .run()
        .get();
    CHECK(seen == first_numbers(2000));
  });
}

TEST_CASE("a fast source feeds a slow stage: items in flight never exceed the limit, and all arrive in order") {
  test::with_each_pool([](tandem::runtime& rt) {
    std::atomic<long> begun = 0, ended = 0;
    long most = 0;
    bool in_order = true;
    tandem::pipeline(rt, 5)
        .source(on_cpu,
                [&] {
                  most = std::max(most, begun + 1 - ended);
                  return begun < 300 ? std::optional(begun++) : std::nullopt;
                })
        .serial(on_cpu,
                [&](long n) {
                  std::this_thread::sleep_for(20us);
                  in_order = in_order && n == ended;
                  ++ended;
                })
        .run()
        .get();
    CHECK(ended == 300);
    CHECK(in_order);
    CHECK(most <= 5);
  });
}

TEST_CASE("a parallel stage has several items at once") {
  tandem::runtime rt(test::on_cores(4));
  std::latch together(4);
  std::atomic<int> met = 0;
  tandem::pipeline(rt, 4)
      .source(on_cpu, count_to(4))
      .parallel(on_cpu, [&](long) { together.arrive_and_wait(), ++met; })
      .run()
      .get();
  CHECK(met == 4);
}

TEST_CASE("an item that has been made goes on while the source blocks, even with one worker") {
  for (const auto* const devices : {"none", "sim"}) {
    test::with_each_pool(
        [](tandem::runtime& rt) {
          std::atomic<long> answered = 0;
          tandem::pipeline(rt, 16)
              .source(on_cpu, count_as_answered(30, 200us, answered))
              .parallel(tandem::anywhere, [](long n) { return n + 1; })
              .serial(on_cpu, [&](long n) { answered = n; })
              .run()
              .get();
          CHECK(answered == 30);
        },
        devices);
  }
}

// The pauses are short, since a source that has run for long gives up its thread anyway.
TEST_CASE("a source that blocks while the sink is still busy does not hold up the item on the device") {
  constexpr long items = 200;
  tandem::runtime rt({.threads = 1, .devices = "sim"});
  std::atomic<long> answered = 0;
  tandem::pipeline(rt, 16)
      .source(on_cpu, count_as_answered(items, 100us, answered))
      .parallel(tandem::on_gpu, [](long n) { return std::this_thread::sleep_for(100us), n + 1; })
      .serial(on_cpu, [&](long n) { answered = n, std::this_thread::sleep_for(20us); })
      .run()
      .get();
  CHECK(answered == items);
}

TEST_CASE("a slow source may wait for an event while its items are on the device") {
  tandem::runtime rt({.threads = 1, .devices = "sim"});
  long sum = 0;
  const auto receive = [&, next = 0L]() mutable {
    const tandem::event<long> arrival(rt);
    const auto doubled = rt.submit([](long n) { return 2 * n; }, arrival.task());
    const std::jthread network([&] { std::this_thread::sleep_for(2ms), arrival.complete(next++); });
    return doubled.get() < 20 ? std::optional(doubled.get()) : std::nullopt;
  };
  tandem::pipeline(rt, 4)
      .source(on_cpu, receive)
      .parallel(tandem::on_gpu, [](long n) { return n; })
      .serial(on_cpu, [&](long n) { sum += n; })
      .run()
      .get();
  CHECK(sum == 90);
}

TEST_CASE("an item leaves a stage only when the tasks that it submitted there have finished") {
  test::with_each_pool([](tandem::runtime& rt) {
    long total = 0;
    tandem::pipeline(rt, 4)
        .source(
            on_cpu, [left = 200](tandem::out<int>) mutable { return left-- > 0; }, tandem::new_block(16))
        .parallel(on_cpu,
                  [&](tandem::out<int> block) {
                    rt.for_each(block.size(), [](std::size_t i, tandem::out<int> to) { to[i] = 1; }, block);
                    rt.submit(
                        [](tandem::inout<int> half) {
                          for (int& each : half) each *= 3;
                        },
                        block.slice(0, 8));
                  })
        .serial(on_cpu, [&](tandem::in<int> block) { total += std::reduce(block.begin(), block.end()); })
        .run()
        .get();
    CHECK(total == 200 * 32);
  });
}

TEST_CASE("a pipeline is ordered as one task over its stages' views") {
  tandem::runtime rt(test::on_cores(4));
  std::vector<long> step{0}, sum{0};
  rt.submit([](tandem::out<long> to) { std::this_thread::sleep_for(5ms), to[0] = 3; }, step);
  tandem::pipeline(rt, 8)
      .source(on_cpu, count_to(100))
      .parallel(
          on_cpu, [](long n, tandem::in<long> by, long more) { return n * by[0] + more; }, step,
          rt.submit([] { return 1L; }))
      .serial(
          on_cpu, [](long n, tandem::inout<long> into) { into[0] += n; }, sum)
      .run();
  CHECK(rt.submit([](tandem::in<long> all) { return all[0]; }, sum).get() == 3 * 4950 + 100);
}

TEST_CASE("a failure lets earlier items finish, drops later ones, frees them all, and is reported once") {
  test::with_each_pool([](tandem::runtime& rt) {
    const auto alive = std::make_shared<int>();
    std::vector<long> seen;
    const auto whole =
        tandem::pipeline(rt, 8)
            .source(on_cpu, [&, next = 0L]() mutable { return std::optional(std::pair(next++, alive)); })
            .parallel(on_cpu,
                      [](const std::pair<long, std::shared_ptr<int>>& item) {
                        if (item.first == 50) std::this_thread::sleep_for(2ms);
                        if (item.first >= 50) throw std::range_error(std::to_string(item.first));
                      })
            .serial(on_cpu, [&](const std::pair<long, std::shared_ptr<int>>& item) { seen.push_back(item.first); })
            .run();
    CHECK(test::message_of<std::range_error>([&] { whole.get(); }) == "50");
    CHECK(seen == first_numbers(50));
    CHECK(alive.use_count() == 1);
    CHECK_NOTHROW(rt.wait());
  });
}

TEST_CASE("an endless pipeline lets other tasks run, and ends when one of them cancels its group") {
  test::with_each_pool([](tandem::runtime& rt) {
    const tandem::group streams;
    std::atomic<long> items = 0;
    const auto whole = tandem::pipeline(rt, 32)
                           .source(on_cpu, [] { return std::optional(1); })
                           .parallel(tandem::anywhere, [](int n) { return n; })
                           .parallel(on_cpu, [&](int n) { items += n; })
                           .run(on_cpu.within(streams));
    while (items < 1000) std::this_thread::yield();
    rt.submit([&] { streams.cancel(); });
    CHECK_THROWS_AS(whole.get(), tandem::cancelled);
    CHECK_NOTHROW(rt.wait());
  });
}

TEST_CASE("an endless pipeline does not keep a submitter at the limit of pending tasks") {
  tandem::runtime rt(test::on_cores(2));
  const tandem::event<> gate(rt);
  const auto beat = [&] {
    return std::this_thread::sleep_for(1ms), gate.task().done() ? std::nullopt : std::optional(1);
  };
  tandem::pipeline(rt, 2).source(on_cpu, beat).run();
  int ran = 0;
  tandem::task<void> last = gate.task();
  for (int i = 0; i < 70'000; ++i) last = rt.submit(on_cpu.after(last), [&] { ++ran; });
  gate.complete();
  rt.wait();
  CHECK(ran == 70'000);
}

TEST_CASE("a pipeline runs inside a task, and inside a stage, with one worker") {
  tandem::runtime rt(test::on_cores(1));
  const auto sum_to = [&](long end) {
    long sum = 0;
    tandem::pipeline(rt, 3).source(on_cpu, count_to(end)).serial(on_cpu, [&](long n) { sum += n; }).run().get();
    return sum;
  };
  const auto outer = [&] {
    long sum = 0;
    tandem::pipeline(rt, 3)
        .source(on_cpu, count_to(10))
        .parallel(on_cpu, sum_to)
        .serial(on_cpu, [&](long n) { sum += n; })
        .run()
        .get();
    return sum;
  };
  CHECK(rt.submit(outer).get() == 120);
}

TEST_CASE("a pipeline that cannot work is refused with the cause") {
  tandem::runtime rt(test::on_cores(2));
  const auto counted = [&] { return tandem::pipeline(rt, 2).source(on_cpu, count_to(3)); };
  const auto fill = [](tandem::out<int> block) { return block.size() + 1; };
  const auto add = [](const long& n, tandem::inout<long> to) { to[0] += n; };
  std::vector<long> state(1);

  CHECK_MENTIONS(test::message_of([&] { (void)tandem::pipeline(rt, 0); }), "1 to 65536 items in flight");
  CHECK_MENTIONS(test::message_of([&] { (void)tandem::pipeline(rt, 1).source(on_cpu, fill, tandem::new_block()); }),
                 "needs a size");
  CHECK_MENTIONS(test::message_of([&] {
                   tandem::pipeline(rt, 1).source(on_cpu.named("read"), fill, tandem::new_block(4)).run().get();
                 }),
                 "task \"read\" failed: a source says that it filled 5 elements of a block of 4");
  CHECK_MENTIONS(test::message_of([&] { counted().parallel(tandem::on_gpu.named("fir"), [](long) {}).run(); }),
                 "task \"fir\" is on_gpu, but there is no GPU");
  CHECK_MENTIONS(test::message_of([&] { (void)counted().serial(on_cpu.within(tandem::group()), [](long) {}); }),
                 "run()");
  CHECK_MENTIONS(test::message_of([&] {
                   counted().serial(on_cpu.named("a"), add, state).serial(on_cpu.named("b"), add, state).run();
                 }),
                 "stages \"a\" and \"b\" run at the same time");
}

TEST_CASE("the profile has every stage by name, and names the bottleneck") {
  const test::scratch_folder folder;
  std::optional<tandem::runtime> rt(
      std::in_place, tandem::options{.threads = 4, .devices = "sim", .trace = folder.path("trace.json")});
  tandem::pipeline(*rt, 4)
      .source(on_cpu.named("read"), count_to(20))
      .parallel(tandem::on_gpu, [](long n) { return n; })
      .parallel(on_cpu.named("decode"), [](const long&) { std::this_thread::sleep_for(6ms); })
      .serial(on_cpu.named("write"), [](long) { std::this_thread::sleep_for(5ms); })
      .run(on_cpu.named("player"))
      .get();
  const tandem::profile live = rt->profile();
  rt.reset();
  for (const tandem::profile& summary : {live, tandem::read_profile(folder.path("trace.json"))}) {
    std::string all;
    for (const tandem::profile::stage& each : summary.stages) {
      CHECK(each.pipeline == "player");
      CHECK(each.items == 20);
      all += each.name + (each.bottleneck ? "! " : ", ");
    }
    CHECK(all == "read, player stage 1, decode, write! ");
  }
}
