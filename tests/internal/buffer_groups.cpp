// Where loops on cached memory are placed, for run times that the test gives them and with a clock that stands still.
#include "internal/unsubmitted.hpp"
#include "scheduler/placement/placer.hpp"
#include "support/support.hpp"

using tandem::detail::copy_side;
using tandem::detail::group_membership;
using tandem::detail::placement;
using tandem::detail::task_costs;

namespace {

constexpr unsigned cores = task_costs::cores, device = task_costs::side_of(0);
constexpr std::size_t megabyte = 1'000'000;
constexpr float microsecond = 1000;

struct loop_times {
  std::size_t length;  // tells the types apart
  float on_cores, on_device;
};

constexpr loop_times for_device{1, 300, 100}, slightly_for_cores{2, 100, 200}, much_for_cores{4, 100, 500};

// One buffer that every loop writes, and the copies that their placement causes.
class program {
 public:
  // A time of 0 has never been measured.
  placement run(loop_times times) {
    tandem::detail::task_record& loop = tasks_.loop(times.length);
    task_costs& costs = tasks_.attach_costs(loop);
    if (costs.time_on(cores) != times.on_cores * microsecond) test::teach(costs, cores, times.on_cores * microsecond);
    if (costs.time_on(device) != times.on_device * microsecond)
      test::teach(costs, device, times.on_device * microsecond);
    buffer_.note_placed_write();
    const bool is_on_host = holder_ == placement::cpu;
    placer_of(core_of(rt_))
        .place_with_cached_memory(loop, {}, buffer_.join(buffer_), {is_on_host ? 0 : bytes_, is_on_host ? bytes_ : 0});
    move_to(loop.where);
    return loop.where;
  }

  void write_on_host() {
    buffer_.note_fixed_use(copy_side::host, bytes_, true);
    move_to(placement::cpu);
  }

  void settle_on_device() {
    for (int step = 0; step < 100; ++step) run(for_device);
    REQUIRE(holder_ == placement::gpu);
    moves = 0;
  }

  int moves = 0;

 private:
  void move_to(placement side) { moves += std::exchange(holder_, side) != side ? 1 : 0; }

  tandem::runtime rt_{{.threads = 1, .devices = "sim"}};
  const tandem::detail::manual_clock time_;
  test::unsubmitted tasks_{rt_};
  static constexpr std::size_t bytes_ = 36 * megabyte;  // a millisecond to copy, and 0.3 more to wake a side
  group_membership buffer_{bytes_};
  placement holder_ = placement::cpu;
};

}  // namespace

TEST_CASE("the steps of an iterative program settle on the side that is faster for all of them together") {
  for (const auto& [second, side] : {std::pair(slightly_for_cores, placement::gpu), {much_for_cores, placement::cpu}}) {
    program each;
    for (int step = 0; step < 200; ++step) {
      each.run(for_device);
      each.run(second);
    }
    CHECK(each.run(for_device) == side);
    CHECK(each.run(second) == side);
    CHECK(each.moves <= 1);
  }
}

TEST_CASE("data is not moved for one use that gains less than the move takes") {
  CHECK(program().run(for_device) == placement::cpu);
  CHECK(program().run({1, 3000, 100}) == placement::gpu);
}

TEST_CASE("a program that changes is followed after it has lost about three moves' time") {
  program changing;
  changing.settle_on_device();
  int steps = 0;
  while (steps < 1000 && changing.run(slightly_for_cores) == placement::gpu) ++steps;
  CHECK(steps >= 30);
  CHECK(steps <= 50);
  CHECK(changing.run(slightly_for_cores) == placement::cpu);
}

TEST_CASE("a task that gains more than its copies take goes alone, and its group stays") {
  program mixed;
  mixed.settle_on_device();
  CHECK(mixed.run({2, 100, 50'000}) == placement::cpu);
  CHECK(mixed.run(for_device) == placement::gpu);
}

TEST_CASE("the host's use of the data counts against the device if it comes in every step, and not if it comes once") {
  program stepping;
  stepping.settle_on_device();
  stepping.write_on_host();
  CHECK(stepping.run(for_device) == placement::gpu);
  for (int step = 0; step < 200; ++step) {
    stepping.write_on_host();
    stepping.run(for_device);
  }
  CHECK(stepping.moves <= 5);
}

TEST_CASE("a trial moves all the steps of a program together, and comes back") {
  program tried;
  tried.settle_on_device();
  constexpr loop_times second{2, 200, 100};
  int steps = 0;
  while (++steps < 100'000 && tried.run(for_device) == placement::gpu && tried.run(second) == placement::gpu) {}
  CHECK(tried.run(for_device) == placement::cpu);
  CHECK(tried.run(second) == placement::cpu);
  for (int step = 0; step < 20; ++step) {
    tried.run(for_device);
    tried.run(second);
  }
  CHECK(tried.run(second) == placement::gpu);
  CHECK(tried.moves == 2);
}

TEST_CASE("each trial comes far later than the one before, so a long run copies its data only a few times") {
  program tried;
  tried.settle_on_device();
  std::vector<int> trials;
  for (int step = 0; step < 120'000; ++step) {
    const int before = tried.moves;
    if (tried.run(for_device) == placement::cpu && tried.moves != before) trials.push_back(step);
  }
  REQUIRE(trials.size() == 2);
  CHECK(trials[1] > 10 * trials[0]);
  CHECK(tried.moves == 4);
}

TEST_CASE("a side that was timed far too slow is tried again, though its tasks go to the other alone") {
  program wronged;
  wronged.settle_on_device();
  constexpr loop_times cold{2, 300, 50'000};
  REQUIRE(wronged.run(cold) == placement::cpu);
  int steps = 0;
  while (steps < 100'000 && wronged.run(cold) == placement::cpu) ++steps;
  CHECK(steps > 32 * 50'000 / 300);
  REQUIRE(steps < 100'000);
  for (int step = 0; step < 100; ++step) wronged.run({2, 300, 100});
  CHECK(wronged.run({2, 300, 100}) == placement::gpu);
}

TEST_CASE("sides that differ by no more than noise do not trade the data") {
  program close;
  close.settle_on_device();
  for (int step = 0; step < 2000; ++step) close.run({2, 1000, 1020});
  CHECK(close.moves <= 2);  // for a trial
}

TEST_CASE("a new loop that the device has never run does not stay on the cores with its group") {
  program growing;
  for (int step = 0; step < 100; ++step) growing.run(much_for_cores);
  int steps = 0;
  while (steps < 100 && growing.run({8, 1000, 0}) == placement::cpu) ++steps;
  CHECK(steps <= 5);
}

TEST_CASE("buffers that are viewed together move together, and one that is freed no longer holds them back") {
  group_membership a(megabyte), b(megabyte), large(3600 * megabyte), apart(megabyte);
  a.join(b);
  b.join(large).add_loss(1000 * microsecond);
  CHECK(a.join(a).side() == copy_side::device);
  large.leave();
  b.join(b).add_loss(1);
  CHECK(a.join(a).side() == copy_side::host);
  CHECK(apart.join(apart).side() == copy_side::device);
}

TEST_CASE("a group that tasks view a few bytes at a time takes far longer to move than its bytes would") {
  for (const auto& [bytes_in_view, side] : {std::pair(1e6F, copy_side::host), {8.F, copy_side::device}}) {
    group_membership buffer(megabyte);
    buffer.join(buffer).note_views(2, 2 * bytes_in_view);
    buffer.join(buffer).add_loss(10'000 * microsecond);
    CHECK(buffer.join(buffer).side() == side);
  }
}

TEST_CASE("a group of untimed tasks starts on the device, unless they have one thread and the host has their data") {
  const auto first_side = [](bool is_loop, tandem::detail::cached_bytes to_move) {
    tandem::runtime rt{{.threads = 1, .devices = "sim"}};
    test::unsubmitted tasks{rt};
    tandem::detail::task_record& task = is_loop ? tasks.loop(100) : tasks.task();
    tasks.attach_costs(task);
    group_membership buffer(megabyte);
    placer_of(core_of(rt)).place_with_cached_memory(task, {}, buffer.join(buffer), to_move);
    return buffer.join(buffer).side();
  };
  CHECK(first_side(true, {0, 8}) == copy_side::device);
  CHECK(first_side(false, {8, 0}) == copy_side::device);
  CHECK(first_side(false, {0, 8}) == copy_side::host);
}
