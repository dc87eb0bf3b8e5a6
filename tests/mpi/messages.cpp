#include "cpu/scratch_folder.hpp"
#include "heat/plate.hpp"
#include "support/support.hpp"

#include <sys/resource.h>

#include <numeric>

namespace {

using namespace test;
namespace mpi = tandem::mpi;

int next_of(const mpi::runtime& rt) { return (rt.rank() + 1) % rt.ranks(); }
int previous_of(const mpi::runtime& rt) { return (rt.rank() + rt.ranks() - 1) % rt.ranks(); }

struct count_from {
  void operator()(int first, tandem::out<int> values) const { std::iota(values.begin(), values.end(), first); }
};

struct add_index {
  TANDEM_FN void operator()(std::size_t i, int more, tandem::inout<int> values) const {
    values[i] += more + static_cast<int>(i);
  }
};

bool counts_from(int first, tandem::in<int> values) {
  return std::ranges::all_of(values, [&](int each) { return each == first++; });
}

long sleeps_so_far() {
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  return used.ru_nvcsw;
}

}  // namespace

TEST_SUITE_BEGIN("messages");

TEST_CASE("a message waits for its writer, and holds back its readers and the next writer") {
  mpi::runtime rt(on_cores(2));
  for (const std::size_t size : {0, 1, 1000, 300'000}) {
    std::vector<int> sent(size), received(size);
    std::vector<tandem::task<bool>> verdicts;
    for (int round = 0; round < 10; ++round) {
      rt.submit(count_from{}, 100 * rt.rank() + round, sent);
      rt.send(sent, next_of(rt));
      rt.receive(received, previous_of(rt));
      verdicts.push_back(rt.submit(counts_from, 100 * previous_of(rt) + round, received));
    }
    rt.wait();
    for (const auto& each : verdicts) CHECK(each.get());
  }
}

TEST_CASE("messages and reductions meet in the order of their calls, whatever the order in which they become ready") {
  mpi::runtime rt(on_cores(1));
  constexpr int count = 8;
  std::array<std::array<int, 1>, count> sent{}, received{}, sums{};
  std::vector<tandem::event<>> gates;
  for (int i = 0; i < count; ++i) {
    const auto later = tandem::on_cpu.after(gates.emplace_back(rt).task());
    rt.submit(later, count_from{}, i, sent[i]);
    rt.submit(later, count_from{}, -1, received[i]);
    rt.submit(later, count_from{}, i, sums[i]);
    rt.send(sent[i], next_of(rt));
    rt.receive(received[i], previous_of(rt));
    rt.all_reduce(sums[i]);
  }
  for (int i = 0; i < count; ++i) {
    gates[(count - 1 - i + 3 * rt.rank()) % count].complete();
    std::this_thread::sleep_for(2ms);
  }
  rt.wait();
  for (int i = 0; i < count; ++i) {
    CHECK(received[i][0] == i);
    CHECK(sums[i][0] == i * rt.ranks());
  }
}

TEST_CASE("a pending message holds neither the only worker nor the messages with other tags") {
  mpi::runtime rt(on_cores(1));
  std::array<int, 1> slow{}, slow_copy{}, quick{7}, quick_copy{};
  const tandem::event<> gate(rt);
  rt.submit(tandem::on_cpu.after(gate.task()), count_from{}, 5, slow);
  const auto pending = rt.receive(slow_copy, previous_of(rt), 1);
  rt.send(slow, next_of(rt), 1);
  rt.send(quick, next_of(rt), 2);
  rt.receive(quick_copy, previous_of(rt), 2).get();
  CHECK(rt.submit(counts_from, 7, quick_copy).get());
  CHECK_FALSE(pending.done());
  MPI_Barrier(MPI_COMM_WORLD);
  gate.complete();
  rt.wait();
  CHECK(slow_copy[0] == 5);
}

TEST_CASE("a task may communicate, and wait for that, with one worker") {
  mpi::runtime rt(on_cores(1));
  const auto ask = [&] {
    std::array mine{rt.rank()}, theirs{-1};
    rt.send(mine, next_of(rt));
    rt.receive(theirs, previous_of(rt));
    rt.wait();
    return theirs[0];
  };
  CHECK(rt.submit(ask).get() == previous_of(rt));
}

TEST_CASE("all_reduce knows the types and takes MPI's operations") {
  mpi::runtime rt(on_cores(2));
  const int n = rt.ranks();
  std::array halves{0.5, 1.0 * rt.rank()};
  std::array least{static_cast<std::int8_t>(-rt.rank())};
  std::array bits{std::uint64_t{1} << (40 + rt.rank())};
  std::array turns{std::complex<float>(1, 2)};
  std::array all{true, rt.rank() != 0};
  rt.all_reduce(halves);
  rt.all_reduce(least, MPI_MIN);
  rt.all_reduce(bits, MPI_BOR);
  rt.all_reduce(turns);
  rt.all_reduce(all, MPI_LAND);
  rt.wait();
  CHECK(halves == std::array{0.5 * n, 0.5 * n * (n - 1)});
  CHECK(least[0] == 1 - n);
  CHECK((bits[0] >> 40) == (1U << n) - 1);
  CHECK(turns[0] == std::complex<float>(1, 2) * static_cast<float>(n));
  CHECK(all == std::array{true, false});
}

TEST_CASE("messages carry cached and device memory") {
  mpi::runtime rt(on_device());
  constexpr std::size_t size = 5000;
  for (const tandem::memory kind : {tandem::memory::cached, tandem::memory::device}) {
    auto sent = rt.alloc<int>(size, kind), received = rt.alloc<int>(size, kind);
    rt.for_each(tandem::on_gpu, size, add_index{}, rt.rank() + 1, sent);
    rt.send(sent, next_of(rt));
    rt.receive(received, previous_of(rt));
    rt.for_each(tandem::on_gpu, size, add_index{}, 0, received);
    rt.all_reduce(received);
    rt.for_each(tandem::on_gpu, size, add_index{}, 0, received);
    std::vector<int> result(size);
    rt.copy(received, result).get();
    const int n = rt.ranks();
    CHECK(std::ranges::all_of(result,
                              [&, i = 0](int each) mutable { return each == n * (n + 1) / 2 + (2 * n + 1) * i++; }));
  }
}

TEST_CASE("an error that is taken, and touches no message, ends nothing") {
  mpi::runtime rt(on_cores(2));
  CHECK_MENTIONS(message_of([&] { rt.submit([] { tandem::fail("harmless"); }).get(); }), "harmless");
  std::array value{1};
  CHECK_MENTIONS(message_of([&] { rt.send(value, rt.ranks()); }), "ranks go from 0 to");
  CHECK_MENTIONS(message_of([&] { rt.receive(value, MPI_ANY_SOURCE); }), "ranks go from 0 to");
  CHECK_MENTIONS(message_of([&] { rt.receive(value, 0, MPI_ANY_TAG); }), "tags from 0 to");
  rt.all_reduce(value).get();
  CHECK(value[0] == rt.ranks());
}

TEST_CASE("a rank that is slow is not taken for one that has left") {
  mpi::runtime rt(on_cores(1));
  if (rt.ranks() != 2) return;
  std::array value{rt.rank()};
  if (rt.rank() == 1) std::this_thread::sleep_for(1400ms);
  (rt.rank() == 1 ? rt.send(value, 0) : rt.receive(value, 1)).get();
  CHECK(value[0] == 1);
}

TEST_CASE("with no message pending, nothing polls") {
  mpi::runtime rt(on_cores(2));
  std::array value{1};
  rt.all_reduce(value).get();
  std::this_thread::sleep_for(50ms);
  const long sleeps = sleeps_so_far();
  const std::clock_t used = std::clock();
  std::this_thread::sleep_for(200ms);
  CHECK(sleeps_so_far() - sleeps < 20);
  CHECK(std::clock() - used < CLOCKS_PER_SEC / 20);
}

TEST_CASE("the ranks of a node share out its cores, and each has a trace of its own") {
  const auto cores = static_cast<int>(tandem::runtime().threads());
  const scratch_folder folder;
  std::string trace;
  {
    mpi::runtime rt({.trace = folder.path("run.json")});
    std::array threads{static_cast<int>(rt.threads())};
    CHECK(threads[0] <= (cores + rt.ranks() - 1) / rt.ranks());
    rt.all_reduce(threads).get();
    CHECK(threads[0] == std::max(cores, rt.ranks()));
    trace = rt.ranks() == 1 ? "run.json" : "run." + std::to_string(rt.rank()) + ".json";
  }
  CHECK(std::filesystem::exists(folder.path(trace)));

  const variable asked("TANDEM_THREADS", "5");
  CHECK(mpi::runtime().threads() == 5);
}

TEST_CASE("a runtime keeps to its communicator") {
  mpi::runtime rt(on_cores(1), MPI_COMM_SELF);
  std::array value{3};
  rt.all_reduce(value).get();
  CHECK(rt.ranks() == 1);
  CHECK(value[0] == 3);
}

TEST_CASE("the plate's checksum is that of a serial program") {
  constexpr std::size_t rows = 7, columns = 40'000, width = columns + 2, steps = 6;
  std::vector<float> old((rows + 2) * width), next = old;
  const auto each_cell = [&](auto visit) {
    for (std::size_t y = 0; y < rows; ++y) {
      for (std::size_t x = 0; x < columns; ++x) visit(y, x, (y + 1) * width + x + 1);
    }
  };
  each_cell([&](auto y, auto x, auto i) { old[i] = heat::first_temperature(y, x); });
  for (std::size_t step = 0; step < steps; ++step, std::swap(old, next)) {
    each_cell([&](auto, auto, auto i) {
      next[i] = (((old[i - width] + old[i + width]) + (old[i - 1] + old[i + 1])) + 4 * old[i]) / 8;
    });
  }
  std::uint64_t expected = 0;
  each_cell([&](auto, auto, auto i) { expected += heat::fingerprint(i - width, old[i]); });

  mpi::runtime rt(on_device());
  heat::plate plate(rt, rows, columns, tandem::memory::cached);
  for (std::size_t step = 0; step < steps; ++step) {
    plate.exchange_halos();
    step % 3 == 0 ? plate.advance(tandem::on_cpu) : plate.advance(tandem::on_gpu);
  }
  CHECK(plate.checksum() == expected);
}

TEST_SUITE_END();

TEST_CASE("a message may have more elements than an int counts" * doctest::test_suite("long")) {
  mpi::runtime rt(on_cores(1));
  constexpr std::size_t size = (std::size_t{1} << 31) + 3;
  auto sent = rt.alloc<char>(size), received = rt.alloc<char>(size);
  const std::array marked{std::size_t{0}, size / 2 - 2, size / 2, size - 4, size - 1};
  for (const std::size_t at : marked) sent[at] = static_cast<char>(1 + at % 101);
  rt.send(sent, next_of(rt));
  rt.receive(received, previous_of(rt));
  rt.wait();
  for (const std::size_t at : marked) CHECK(received[at] == sent[at]);
}
