// The placer's choices, for run times that the test gives it and with a clock that stands still.
#include "scheduler/placement/placer.hpp"

#include "internal/unsubmitted.hpp"
#include "scheduler/core/submit.hpp"
#include "scheduler/placement/device_offload.hpp"
#include "support/support.hpp"

using namespace std::chrono_literals;
using tandem::detail::placement;
using tandem::detail::reason;
using tandem::detail::task_costs;

namespace {

constexpr unsigned cores = task_costs::cores, device = task_costs::side_of(0);

struct bench {
  bench(float on_cores, float on_device) {
    test::teach(costs, cores, on_cores);
    test::teach(costs, device, on_device);
    costs.take_trial(cores);
    costs.take_trial(device);
  }

  const tandem::detail::task_record& place() {
    tandem::detail::task_record& next = tasks.task();
    tasks.attach_costs(next);
    placer_of(core_of(rt)).place_ready(next);
    return next;
  }

  // Submits tasks at a pace that depends on their side, and returns how many went to the device. With `chains`, each
  // follows the one so many before it, which is on the side of the last.
  int stream(int count, std::chrono::nanoseconds to_cores, std::chrono::nanoseconds to_device,
             std::uint64_t chains = 0) {
    tandem::detail::placer& placer = placer_of(core_of(rt));
    int sent = 0;
    for (int i = 0; i < count; ++i) {
      const auto last = streamed.where == placement::gpu ? std::optional(0U) : std::nullopt;
      streamed.where = placement::anywhere;
      placer.admit(streamed, [] { return false; });
      if (streamed.where == placement::anywhere) {
        if (chains != 0)
          placer.place_waiting(streamed, {.tasks = {}, .device = last, .can_move = true, .distance = chains});
        if (chains == 0) placer.place_ready(streamed);
      }
      sent += streamed.where == placement::gpu ? 1 : 0;
      time.advance(streamed.where == placement::gpu ? to_device : to_cores);
    }
    return sent;
  }

  tandem::runtime rt{{.threads = 16, .devices = "sim"}};
  const tandem::detail::manual_clock time;
  test::unsubmitted tasks{rt};
  tandem::detail::task_record& streamed = tasks.task();
  task_costs& costs = tasks.attach_costs(streamed);
};

}  // namespace

TEST_CASE("a task that is shorter than a round trip stays on the cores, however quick the device is") {
  bench with(500, 10);
  const auto& task = with.place();
  CHECK(task.where == placement::cpu);
  CHECK(task.why == reason::too_small);
}

TEST_CASE("a task goes to the device if it will finish sooner there") {
  bench with(1e6F, 1e4F);
  const auto& task = with.place();
  CHECK(task.where == placement::gpu);
  CHECK(task.why == reason::sooner);
}

TEST_CASE("the slower side gets a trial only when both time and work have passed") {
  bench with(1e5F, 1e6F);
  const auto work_on_cores = [&] {
    with.costs.add_sample(cores, task_costs::alone, 1e5F, 1e10F, tandem::detail::clock::now());
  };
  work_on_cores();
  CHECK(with.place().where != placement::gpu);

  with.time.advance(10s);
  CHECK(with.place().where != placement::gpu);
  work_on_cores();
  const auto& trial = with.place();
  CHECK(trial.where == placement::gpu);
  CHECK(trial.why == reason::trial);
  CHECK(with.place().where != placement::gpu);
}

TEST_CASE("a stream of tiny tasks goes to the side that is cheaper to submit to") {
  for (const auto& [to_device, side] : {std::pair(150ns, placement::gpu), {400ns, placement::cpu}}) {
    bench with(100, 2000);
    with.stream(8000, 250ns, to_device);
    CHECK(with.stream(1000, 250ns, to_device) == (side == placement::gpu ? 1000 : 0));
  }
}

TEST_CASE("tiny tasks that take microseconds to submit are a stream too") {
  for (const auto& [to_device, side] : {std::pair(1600ns, placement::gpu), {6000ns, placement::cpu}}) {
    bench with(100, 2000);
    with.stream(8000, 4000ns, to_device);
    CHECK(with.stream(1000, 4000ns, to_device) == (side == placement::gpu ? 1000 : 0));
  }
}

TEST_CASE("a stream that the cores cannot keep up with goes wholly to a device that can") {
  bench with(10'000, 200);
  with.stream(8000, 250ns, 250ns);
  CHECK(with.stream(1000, 250ns, 250ns) == 1000);
}

TEST_CASE("a stream of tasks that are slow on the device leaves it once each of them is waited for") {
  bench with(5000, 2000);
  with.stream(8000, 250ns, 250ns);
  REQUIRE(with.stream(1000, 250ns, 250ns) == 1000);
  int sent = 0;
  for (int i = 0; i < 100; ++i) {
    test::gate asked;
    const tandem::task<void> other = with.rt.submit([&] { asked.pass(); });
    CHECK(!other.done());
    asked.open();
    with.time.advance(1ms);
    other.get();
    sent += with.stream(1, 20us, 60us);
  }
  CHECK(sent <= 1);
}

TEST_CASE("a trial times the submitting again, so a stream follows a change") {
  bench with(100, 2000);
  with.stream(8000, 250ns, 400ns);
  REQUIRE(with.stream(1000, 250ns, 100ns) == 0);
  with.time.advance(10s);
  with.costs.add_sample(cores, task_costs::alone, 100, 1e10F, tandem::detail::clock::now());
  with.stream(8000, 250ns, 100ns);
  CHECK(with.stream(1000, 250ns, 100ns) == 1000);
}

TEST_CASE("one chain goes where a task is quickest, and many go where the stream is") {
  const auto settles_on_device = [](float on_cores, float on_device, auto to_device, std::uint64_t chains) {
    bench with(on_cores, on_device);
    with.stream(8000, 600ns, to_device, chains);
    return with.stream(1000, 600ns, to_device, chains) == 1000;
  };
  CHECK(settles_on_device(3000, 1000, 800ns, 1));
  CHECK(!settles_on_device(3000, 1000, 800ns, 256));
  CHECK(!settles_on_device(3000, 5000, 300ns, 1));
  CHECK(settles_on_device(3000, 5000, 300ns, 256));
}

TEST_CASE("a decision for a lone task does not place the next before its predecessors are known") {
  bench with(1e5F, 1e3F);
  REQUIRE(with.place().where == placement::gpu);
  placer_of(core_of(with.rt)).admit(with.streamed, [] { return false; });
  CHECK(with.streamed.where == placement::anywhere);
}

TEST_CASE("a task that is recorded does not follow the stream that is being submitted beside it") {
  for (const auto& [to_device, side] : {std::pair(150ns, placement::gpu), {400ns, placement::cpu}}) {
    bench with(100, 2000);
    with.stream(8001, 250ns, to_device);
    tandem::detail::task_record &recorded = with.tasks.task(), &submitted = with.tasks.task();
    offload_of(core_of(with.rt)).admit_for_later(recorded, placement::anywhere, {});
    offload_of(core_of(with.rt)).admit(submitted, placement::anywhere, {});
    CHECK(recorded.where == placement::anywhere);
    CHECK(submitted.where == side);
  }
}

TEST_CASE("a task follows the last one's decision unweighed only if its views and integers are as long") {
  bench with(1, 1);
  tandem::detail::task_record &loop = with.tasks.loop(1000), &longer = with.tasks.loop(4000);
  const auto view = [](std::uintptr_t begin, std::size_t bytes) {
    return std::array{tandem::detail::viewed_range{{begin, begin + bytes}, tandem::detail::access::read, 1}};
  };
  tandem::detail::standing_placement standing;
  loop.where = placement::cpu;
  standing.grant(loop, view(1100, 100), [](std::size_t) { return tandem::detail::byte_range{1000, 2000}; }, 7, 2);
  loop.where = placement::anywhere;
  CHECK(!standing.try_place(loop, view(999, 100), 7));
  CHECK(!standing.try_place(loop, view(1901, 100), 7));
  CHECK(!standing.try_place(loop, view(1000, 101), 7));
  CHECK(!standing.try_place(loop, {}, 7));
  CHECK(!standing.try_place(loop, view(1000, 100), 8));
  CHECK(!standing.try_place(longer, view(1000, 100), 7));
  CHECK(!standing.try_place(with.streamed, view(1000, 100), 7));
  CHECK(standing.try_place(loop, view(1000, 100), 7));
  CHECK(standing.try_place(loop, view(1900, 100), 7));
  CHECK(loop.where == placement::cpu);
  CHECK(!standing.try_place(loop, view(1000, 100), 7));
  CHECK(standing.revoke() == 2);
}

TEST_CASE("a stream to the device is placed unweighed only while its views are surely within reach") {
  bench with(10'000, 200);
  std::vector<char> unreachable(64), shared(1 << 16);
  std::optional registration = with.rt.share(std::span(shared));
  const auto side_for = [&](const char* data) {
    const tandem::detail::viewed_range view{tandem::detail::byte_range::of(data, 64), tandem::detail::access::read, 1};
    choose_place(core_of(with.rt), with.streamed, placement::anywhere, {&view, 1});
    if (with.streamed.where == placement::anywhere) placer_of(core_of(with.rt)).place_ready(with.streamed);
    with.time.advance(250ns);
    return placement(with.streamed.where);
  };
  const auto stream_to_device = [&] {
    for (int i = 0; i < 8001; ++i) side_for(shared.data());
    REQUIRE(side_for(shared.data() + 64) == placement::gpu);
  };
  stream_to_device();
  CHECK(side_for(unreachable.data()) == placement::cpu);
  stream_to_device();
  registration.reset();
  CHECK(side_for(shared.data()) == placement::cpu);
}

TEST_CASE("the time that a side takes to wake does not count as its pace") {
  tandem::detail::submit_time time;
  time.add_window(4000);
  CHECK(!time.is_known());
  for (int window = 0; window < 10; ++window) time.add_window(100);
  CHECK(static_cast<float>(time) == doctest::Approx(100));
}

TEST_CASE("tasks that a standing placement takes count towards their stream's pace") {
  bench with(100, 2000);
  for (int i = 0; i < 20'000; ++i) {
    choose_place(core_of(with.rt), with.streamed, placement::anywhere, {});
    if (with.streamed.where == placement::anywhere) placer_of(core_of(with.rt)).place_ready(with.streamed);
    with.time.advance(with.streamed.where == placement::gpu ? 400ns : 250ns);
  }
  CHECK(with.streamed.where == placement::cpu);
  CHECK(static_cast<float>(with.costs.submitting_to(cores)) == doctest::Approx(250));
}

TEST_CASE("a stream whose tasks follow another type stays beside that, whatever its own pace") {
  for (const bool follows_other_type : {false, true}) {
    bench with(3000, 1000);
    tandem::detail::placer& placer = placer_of(core_of(with.rt));
    int sent = 0;
    for (int i = 0; i < 1000; ++i, with.time.advance(600ns)) {
      with.streamed.where = placement::anywhere;
      placer.admit(with.streamed, [] { return false; });
      if (with.streamed.where == placement::anywhere) {
        placer.place_waiting(with.streamed,
                             {.tasks = {}, .device = {}, .has_other_types = follows_other_type, .distance = 1});
      }
      sent += i >= 500 && with.streamed.where == placement::gpu ? 1 : 0;
    }
    CHECK(sent == (follows_other_type ? 0 : 500));
  }
}

TEST_CASE("a stream on cached memory settles on the side with the better pace too") {
  const auto settles_on_device = [](std::uintptr_t chains) {
    bench with(3000, 1000);
    tandem::detail::placer& placer = placer_of(core_of(with.rt));
    tandem::detail::group_membership buffer(1024 * chains);
    int sent = 0, moves = 0;
    for (std::uintptr_t i = 0; i < 9000; ++i) {
      const std::uintptr_t block = 1024 * (1 + i % chains);
      const tandem::detail::viewed_range view{{block, block + 1024}, tandem::detail::access::read_write, 1};
      const bool was_on_device = with.streamed.where == placement::gpu;
      placer.admit(with.streamed, [] { return true; });
      if (!placer.follow_last_with_group(with.streamed, {&view, 1}, buffer.join(buffer))) {
        placer.place_with_cached_memory(with.streamed, {&view, 1}, buffer.join(buffer),
                                        {was_on_device ? 1024U : 0, was_on_device ? 0 : 1024U});
      }
      moves += was_on_device != (with.streamed.where == placement::gpu) ? 1 : 0;
      sent += i >= 8000 && with.streamed.where == placement::gpu ? 1 : 0;
      with.time.advance(with.streamed.where == placement::gpu ? 800ns : 400ns);
    }
    CHECK(moves <= 3);
    return sent;
  };
  CHECK(settles_on_device(1) == 1000);
  CHECK(settles_on_device(16) == 0);
  CHECK(settles_on_device(4096) == 0);
}

TEST_CASE("a task on cached memory counts once towards its group's trial, however the tasks of groups are mixed") {
  struct counts {
    int tasks = 0, weighed = 0;
  };
  // Of the first of two buffers, which take turns of so many tasks. One that only reads never follows a decision.
  const auto until_trial = [](std::chrono::nanoseconds interval, int turn, bool writes) {
    bench with(1000, 50'000);
    tandem::detail::placer& placer = placer_of(core_of(with.rt));
    std::array buffers{tandem::detail::group_membership(1024), tandem::detail::group_membership(1024)};
    const tandem::detail::viewed_range view{{1024, 2048}, tandem::detail::access::read_write, 1};
    counts found;
    for (int i = 0; i < 200'000; ++i, with.time.advance(interval)) {
      tandem::detail::group_membership& buffer = buffers[i / turn % 2];
      placer.admit(with.streamed, [] { return true; });
      const bool follows = writes && placer.follow_last_with_group(with.streamed, {&view, 1}, buffer.join(buffer));
      if (!follows) placer.place_with_cached_memory(with.streamed, {&view, 1}, buffer.join(buffer), {0, 1024});
      if (&buffer != buffers.data()) continue;
      if (with.streamed.where == placement::gpu) break;
      found = {found.tasks + 1, found.weighed + (follows ? 0 : 1)};
    }
    return found;
  };
  for (const std::chrono::nanoseconds interval : {400ns, 9000ns}) {
    const counts alone = until_trial(interval, 200'000, true);
    CHECK(alone.tasks == doctest::Approx(19'000).epsilon(0.1));  // of 1.15 µs, in 32 times a trial's 0.7 ms
    CHECK(alone.weighed < alone.tasks / 5);
    CHECK(until_trial(interval, 200'000, false).tasks == doctest::Approx(alone.tasks).epsilon(0.1));
    for (const int turn : {1, 2, 5, 100}) {
      CAPTURE(turn);
      const int mixed = until_trial(interval, turn, true).tasks;
      CHECK(mixed >= alone.tasks / 2);
      CHECK(mixed <= alone.tasks + int{tandem::detail::tuning::most_following});
    }
  }
}

TEST_CASE("the copies that a stream needs after a move do not count as its pace") {
  tandem::detail::submit_meter meter;
  meter.note_side(cores);
  bench with(1, 1);
  for (int window = 0; window < 40; ++window) {
    const bool copies = window % 2 != 0 && window > 8;
    if (copies) meter.spoil_window();
    with.time.advance((copies ? 20us : 500ns) * tandem::detail::tuning::tasks_in_window);
    for (unsigned i = 0; i < tandem::detail::tuning::tasks_in_window; ++i) meter.count_task(with.costs);
  }
  CHECK(meter.is_stream());
  CHECK(static_cast<float>(with.costs.submitting_to(cores)) == doctest::Approx(500));
}

TEST_CASE("a loop that suits idle cores goes straight to them, however long it is") {
  bench with(1, 1);
  tandem::detail::task_record& loop = with.tasks.loop(1000);
  task_costs& costs = with.tasks.attach_costs(loop);
  test::teach(costs, cores, 1e6F);
  test::teach(costs, device, 1e7F);
  CHECK(placer_of(core_of(with.rt)).place_ready(loop) == placement::cpu);
}

TEST_CASE("short loops on the cores are weighed seldom if each is awaited, and every time if they queue up") {
  for (const bool awaited : {true, false}) {
    bench with(1, 1);
    tandem::detail::task_record& loop = with.tasks.loop(1000);
    task_costs& costs = with.tasks.attach_costs(loop);
    for (int i = 0; i < 5; ++i) test::teach(costs, cores, 1e4F);
    test::teach(costs, device, 1e5F);
    int weighed = 0;
    for (int i = 0; i < 100; ++i) {
      loop.where = placement::anywhere;
      if (!placer_of(core_of(with.rt)).admit(loop, [] { return false; })) {
        placer_of(core_of(with.rt)).place_ready(loop);
        ++weighed;
      }
      CHECK(loop.where == placement::cpu);
      if (awaited) ++tandem::detail::waits_of_thread;
    }
    CHECK((awaited ? weighed <= 6 : weighed >= 79));
  }
}

TEST_CASE("a loop of a new length is timed on both sides, whatever its neighbour took") {
  bench with(1, 1);
  task_costs& known = with.tasks.attach_costs(with.tasks.loop(1000));
  test::teach(known, cores, 1e3F);
  test::teach(known, device, 1e5F);
  tandem::detail::task_record &first = with.tasks.loop(2000), &second = with.tasks.loop(2000);
  CHECK(with.tasks.attach_costs(first).time_on(device) == 0);
  with.tasks.attach_costs(second);
  CHECK(placer_of(core_of(with.rt)).place_ready(first) == placement::gpu);
  CHECK(placer_of(core_of(with.rt)).place_ready(second) == placement::cpu);
}

TEST_CASE("a few short loops follow one that is tried on the cores") {
  bench with(1, 1);
  const auto place_reduction = [&] {
    tandem::detail::task_record& sum = with.tasks.reduction(1000);
    with.tasks.attach_costs(sum);
    return placer_of(core_of(with.rt)).place_ready(sum);
  };
  task_costs& on_device = with.tasks.attach_costs(with.tasks.reduction(1000));
  for (int i = 0; i < 10; ++i) test::teach(on_device, cores, 3e4F);
  test::teach(on_device, device, 9e3F);
  CHECK(place_reduction() == placement::gpu);

  tandem::detail::task_record& tried = with.tasks.loop(1000);
  task_costs& costs = with.tasks.attach_costs(tried);
  test::teach(costs, device, 1e3F);
  test::teach(costs, cores, 1e4F);
  REQUIRE(placer_of(core_of(with.rt)).place_ready(tried) == placement::cpu);
  int followers = 0;
  while (followers < 100 && place_reduction() == placement::cpu) ++followers;
  CHECK(followers == tandem::detail::tuning::loops_joining_trial);
}

TEST_CASE("a guess from another size is not passed on to a third") {
  bench with(1e3F, 1e5F);
  task_costs next(with.costs.kind, {1, 0}, 1, 1, 1), third(with.costs.kind, {2, 0}, 2, 1, 2);
  next.guess_from(with.costs);
  CHECK(next.time_on(device) == 1e5F);
  test::teach(next, cores, 2e3F);
  third.guess_from(next);
  CHECK(third.time_on(cores) == 2e3F);
  CHECK(third.time_on(device) == 0);
}

TEST_CASE("a side's first run is repeated unless it is long") {
  bench with(1, 1);
  for (const auto& [took, runs] : {std::pair(1e4F, 3), {1e6F, 1}}) {
    task_costs fresh(with.costs.kind, {1, 0}, 1, 1, 1);
    int trials = 0;
    for (; trials < 10 && fresh.take_trial(cores); ++trials)
      fresh.add_sample(cores, task_costs::alone, took, took, tandem::detail::clock::now());
    CHECK(trials == runs);
  }
}
