// Atomics and arenas in ordinary portable tasks.
#include "support/support.hpp"

#include <tandem/arena.hpp>
#include <tandem/atomic.hpp>

#include <algorithm>
#include <numeric>

using tandem::inout;
using tandem::on_cpu;
using tandem::on_gpu;

namespace {

struct tallies {
  tandem::atomic<unsigned> next;
  tandem::atomic<long> least, most;
  tandem::atomic<int> last, winner;
  tandem::total<long> wins, replaced;
};

struct contend {
  TANDEM_FN void operator()(std::size_t i, inout<tallies> shared, tandem::out<int> order) const {
    tallies& all = shared[0];
    order[all.next.fetch_add(1)] = static_cast<int>(i);
    all.least.fetch_min(-static_cast<long>(i));
    all.most.fetch_max(static_cast<long>(i));
    all.replaced.add(all.last.exchange(static_cast<int>(i)));
    if (int nobody = 0; all.winner.compare_exchange(nobody, 1)) all.wins.add(1);
  }
};

struct add_index {
  TANDEM_FN void operator()(std::size_t i, tandem::total<long>* sum) const { sum->add(static_cast<long>(i)); }
};

struct take_number {
  TANDEM_FN int operator()(inout<tandem::atomic<int>> counter) const { return counter[0].fetch_add(1); }
};

struct alignas(64) link_cell {
  const link_cell* next;
  int value;
};

struct prepend {
  TANDEM_FN const link_cell* operator()(tandem::arena_ref memory, const link_cell* list) const {
    return memory.make<link_cell>(list, list != nullptr ? 2 * list->value : 1);
  }
};

struct fill_array {
  TANDEM_FN std::size_t operator()(tandem::arena_ref memory, std::size_t n) const {
    const tandem::slice<long> made = memory.array<long>(n);
    for (long& each : made) each = 1;
    return made.size();
  }
};

}  // namespace

TEST_SUITE_BEGIN("atomics");

TEST_CASE("no change to an atomic is lost on either side") {
  tandem::runtime rt(test::on_device());
  const auto check = [&](const auto& policy) {
    constexpr long n = 300;
    auto shared = rt.alloc<tallies>(1);
    auto order = rt.alloc<int>(n);
    rt.for_each(policy, n, contend{}, shared, order).get();
    std::vector<int> each_once(n);
    std::iota(each_once.begin(), each_once.end(), 0);
    CHECK(std::ranges::is_permutation(order, each_once));
    CHECK(shared[0].least.load() == 1 - n);
    CHECK(shared[0].most.load() == n - 1);
    CHECK(shared[0].replaced.value() + shared[0].last.load() == n * (n - 1) / 2);
    CHECK(shared[0].wins.value() == 1);
  };
  check(on_cpu);
  check(on_gpu);
}

TEST_CASE("both sides add to one total at the same time") {
  tandem::runtime rt(test::on_device());
  auto sum = rt.alloc<tandem::total<long>>(1);
  const std::size_t n = test::scaled(50'000);
  rt.for_each(on_gpu, n, add_index{}, sum.data());
  rt.for_each(on_cpu, 20 * n, add_index{}, sum.data());
  rt.wait();
  CHECK(sum[0].value() == n * (n - 1) / 2 + 10 * n * (20 * n - 1));
}

TEST_CASE("an atomic refuses a second side until it is reset") {
  tandem::runtime rt(test::on_device());
  auto counter = rt.alloc<tandem::atomic<int>>(1);
  const auto check = [&](const auto& first, const auto& second) {
    counter[0].reset(5);
    CHECK(rt.submit(first, take_number{}, counter).get() == 5);
    CHECK_MENTIONS(test::message_of([&] { rt.submit(second, take_number{}, counter).get(); }), "both changed");
    CHECK(counter[0].load() == 6);
  };
  check(on_cpu, on_gpu);
  check(on_gpu, on_cpu);
}

TEST_CASE("the two sides take turns to extend one list in an arena") {
  tandem::runtime rt(test::on_device());
  const tandem::arena memory(rt, 1024);
  const link_cell* list = nullptr;
  for (int i = 0; i < 5; ++i) {
    list = rt.submit(on_gpu, prepend{}, memory.ref(), rt.submit(prepend{}, memory.ref(), list)).get();
  }
  for (int expected = 512; expected != 0; expected /= 2, list = list->next) {
    CHECK(reinterpret_cast<std::uintptr_t>(list) % alignof(link_cell) == 0);
    CHECK(list->value == expected);
  }
  CHECK(list == nullptr);
}

TEST_CASE("an arena refuses what it cannot give") {
  tandem::runtime rt(test::on_device());
  tandem::arena memory(rt, 800, tandem::memory::device);
  const auto attempt = [&](const auto& policy, std::size_t n) {
    memory.clear();
    return test::message_of([&] { CHECK(rt.submit(policy, fill_array{}, memory.ref(), n).get() == n); });
  };
  CHECK(attempt(on_gpu, 100) == "nothing was thrown");
  CHECK_MENTIONS(attempt(on_gpu, 101), "arena is full");
  CHECK_MENTIONS(attempt(on_gpu, SIZE_MAX / 8 + 2), "arena is full");
  CHECK_MENTIONS(attempt(on_cpu, 1), "memory::device");
  CHECK_MENTIONS(test::message_of([&] { tandem::arena(rt, 1, tandem::memory::cached); }), "memory::cached");
}

TEST_SUITE_END();
