// Room on the device, explicit control, nesting and lifetime of cached memory.
#include "conformance/cached.hpp"

#include <vector>

using tandem::contents;
using tandem::on_cpu;
using tandem::on_gpu;
using test::cached_ones;
using test::is_used_in_place;
using test::message_of;
using test::sum_by_hand;

namespace {

struct add_first {
  TANDEM_FN void operator()(tandem::in<int> from, tandem::inout<int> to) const { to[0] += from[0]; }
};

struct note_address {
  TANDEM_FN void operator()(tandem::in<int> x, tandem::out<const int*> found) const { found[0] = x.data(); }
};

}  // namespace

TEST_SUITE_BEGIN("cached");

TEST_CASE("a full cache evicts the least recently used buffer, and writes back only what changed") {
  tandem::runtime rt(test::with_cache_of(200));
  test::traffic moved(rt);
  auto a = cached_ones(rt, 100), b = cached_ones(rt, 100), c = cached_ones(rt, 100);
  rt.submit(on_gpu, test::increment{}, a);
  rt.submit(on_gpu, test::sum{}, b);
  rt.submit(on_gpu, test::increment{}, b.slice(0, 7));
  rt.submit(on_gpu, test::increment{}, a);
  CHECK(moved.ints() == 200);

  CHECK_FALSE(is_used_in_place(rt, c));
  CHECK(moved.ints() == 7 + 100);
  CHECK(rt.submit(on_gpu, test::sum{}, a).get() == 300);
  CHECK(moved.ints() == 0);
  CHECK(rt.submit(on_gpu, test::sum{}, b).get() == 107);
  CHECK(moved.ints() == 100);
}

TEST_CASE("a cached buffer that does not fit is used in place, and evicts nothing") {
  tandem::runtime rt(test::with_cache_of(100));
  auto small = cached_ones(rt, 100), other = cached_ones(rt, 100), large = cached_ones(rt, 101);
  rt.submit(on_gpu, test::increment{}, small);
  rt.submit(on_gpu, test::increment{}, large);
  rt.submit(on_gpu, add_first{}, small, other);
  CHECK(is_used_in_place(rt, large));
  CHECK(rt.submit(on_cpu, test::sum{}, large).get() == 202);
  CHECK(rt.submit(on_cpu, test::sum{}, other).get() == 102);
  CHECK(test::traffic(rt).ints() == 100);
}

TEST_CASE("entered data is not evicted until it has been exited as often") {
  tandem::runtime rt(test::with_cache_of(100));
  test::traffic moved(rt);
  auto kept = cached_ones(rt, 100), other = cached_ones(rt, 100);
  rt.enter_data(kept);
  rt.enter_data(kept);
  CHECK(moved.ints() == 100);
  rt.submit(on_gpu, test::increment{}, kept);
  CHECK(is_used_in_place(rt, other));
  CHECK_MENTIONS(message_of([&] { rt.enter_data(other); }), "no room on the GPU for the 400 bytes of cached buffer");
  CHECK(moved.ints() == 0);

  rt.exit_data(kept).get();
  CHECK(sum_by_hand(kept) == 200);
  CHECK(is_used_in_place(rt, other));
  rt.exit_data(kept);
  CHECK_FALSE(is_used_in_place(rt, other));
}

TEST_CASE("cached data whose contents are discarded never crosses the bus") {
  tandem::runtime rt(test::on_device());
  auto scratch = cached_ones(rt, 100);
  rt.enter_data(scratch, contents::discard);
  rt.submit(on_gpu, test::fill{}, 3, scratch);
  auto total = rt.submit(on_gpu, test::sum{}, scratch);
  rt.exit_data(scratch, contents::discard);
  rt.wait(scratch);
  CHECK(total.get() == 300);
  CHECK(test::traffic(rt).ints() == 0);
}

TEST_CASE("updates move one range each way, and leave the rest on the device") {
  tandem::runtime rt(test::on_device());
  test::traffic moved(rt);
  auto x = cached_ones(rt, 100);
  rt.enter_data(x);
  rt.submit(on_gpu, test::increment{}, x);
  CHECK(moved.ints() == 100);

  rt.update_host(x.slice(20, 10)).get();
  CHECK(sum_by_hand(std::as_const(x).slice(20, 10)) == 20);
  CHECK(rt.submit(on_gpu, test::sum{}, x).get() == 200);
  CHECK(moved.ints() == 10);

  x.slice(21, 1)[0] = 52;
  rt.update_device(x.slice(21, 1));
  CHECK(moved.ints() == 1);
  CHECK(rt.submit(on_gpu, test::sum{}, x).get() == 250);
  CHECK(moved.ints() == 0);
  CHECK_MENTIONS(message_of([&] { rt.update_device(x); }), "would overwrite newer values");
}

TEST_CASE("explicit control of the cache refuses other memory and callers inside tasks, and passes on failures") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 10);
  auto shared = rt.alloc<int>(10);
  CHECK_MENTIONS(message_of([&] { rt.enter_data(shared); }), "memory::cached");
  CHECK_MENTIONS(message_of([&] { rt.submit([&] { rt.update_host(x); }).get(); }), "call it from outside");
  CHECK_NOTHROW(rt.enter_data(x.slice(0, 0)).get());

  rt.submit([](tandem::out<int>) { tandem::fail("no input"); }, x);
  CHECK_MENTIONS(message_of([&] { rt.enter_data(x).get(); }), "no input");
}

TEST_CASE("children see the cached memory that their ancestor views, whatever was submitted since") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 10);
  test::gate gate;
  rt.submit(on_gpu, test::increment{}, x);
  rt.submit(
      [&](tandem::inout<int> all) {
        gate.pass();
        rt.submit([&rt, all] { rt.submit(on_gpu, test::increment{}, all); });
      },
      x);
  rt.submit(on_gpu, test::increment{}, x);
  gate.open();
  rt.wait(x);
  CHECK(sum_by_hand(x) == 40);
}

TEST_CASE("a child that writes undeclared cached memory outdates the device's copy, and never reads an old one") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 10);
  const auto increment_in_child = [&] { rt.submit([&] { rt.submit(on_gpu, test::increment{}, x); }).get(); };
  CHECK(rt.submit(on_gpu, test::sum{}, x).get() == 10);
  increment_in_child();
  CHECK(rt.submit(on_gpu, test::sum{}, x).get() == 20);

  rt.submit(on_gpu, test::increment{}, x).get();
  increment_in_child();
  CHECK(sum_by_hand(x) == 40);
}

TEST_CASE("a replay sees the latest values of neighbouring cached buffers, and later tasks see its") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 32), y = cached_ones(rt, 32);
  const tandem::graph both = rt.record([&](tandem::recorder& steps) {
    steps.submit(on_gpu, test::increment{}, x);
    steps.submit(on_gpu, test::increment{}, y);
  });
  for (int round = 0; round < 3; ++round) {
    rt.submit(on_gpu, test::increment{}, x);
    rt.submit(on_gpu, test::increment{}, y);
    rt.replay(both);
  }
  CHECK(rt.submit(on_gpu, test::sum{}, x).get() == 32 * 7);
  CHECK(rt.submit(on_gpu, test::sum{}, y).get() == 32 * 7);
}

TEST_CASE("a graph with CPU tasks runs its GPU tasks on the device's copy, and moves only what the CPU tasks view") {
  for (const char* const checks : {"0", "1"}) {
    const test::variable checking("TANDEM_CHECK", checks);
    tandem::runtime rt(test::on_device());
    auto x = cached_ones(rt, 100), table = cached_ones(rt, 20);
    auto address = rt.alloc<const int*>(1);
    const tandem::graph mixed = rt.record([&](tandem::recorder& steps) {
      steps.submit(on_gpu, test::increment{}, x);
      steps.submit(on_cpu, add_first{}, table, x.slice(0, 10));
      steps.submit(on_gpu, test::increment{}, x.slice(0, 5));
      steps.submit(on_gpu, note_address{}, x, address);
    });
    rt.replay(mixed).get();
    CHECK(address[0] != nullptr);
    CHECK(address[0] == rt.submit(on_gpu, test::address_of{}, x).get());
    CHECK(!is_used_in_place(rt, x));

    test::traffic moved(rt);
    rt.submit(on_gpu, test::increment{}, table);
    moved.ints();
    rt.replay(mixed);
    CHECK(moved.ints() == table.size() + 10 + 10);

    const auto replay_within = [&](tandem::inout<int>, tandem::in<int>, tandem::out<const int*>) { rt.replay(mixed); };
    rt.submit(replay_within, x, table, address);
    CHECK(x[0] == 1 + 3 + (1 + 2 + 2) + 3);
    CHECK(sum_by_hand(x) == 100 * 4 + (1 + 2 + 2) + 5 * 3);
  }
}

TEST_CASE("a graph of anywhere tasks leaves its cached memory where it is from one replay to the next") {
  tandem::runtime rt(test::on_device());
  auto x = cached_ones(rt, 1'000'000);
  rt.submit(on_gpu, test::increment{}, x.slice(0, 100));
  const tandem::graph step =
      rt.record([&](tandem::recorder& steps) { steps.submit(tandem::anywhere, test::increment{}, x.slice(0, 100)); });
  test::traffic moved(rt);
  moved.ints();
  for (int i = 0; i < 3; ++i) rt.replay(step);
  CHECK(moved.ints() == 0);
  CHECK(x[0] == 5);
}

TEST_CASE("a cached buffer that outlives its runtime has its latest values") {
  tandem::buffer<int> x;
  {
    tandem::runtime rt(test::on_device());
    x = cached_ones(rt, 100);
    rt.enter_data(x);
    rt.submit(on_gpu, test::increment{}, x.slice(10, 20));
  }
  CHECK(sum_by_hand(x) == 120);
}

TEST_CASE("a dying cached buffer serves its tasks, and then makes room without being written back") {
  tandem::runtime rt(test::with_cache_of(100));
  test::gate gate;
  tandem::task<long> total;
  {
    auto x = cached_ones(rt, 100);
    rt.enter_data(x);
    rt.submit([&](tandem::inout<int>) { gate.pass(); }, x.slice(0, 1));
    rt.submit(on_gpu, test::increment{}, x);
    total = rt.submit(on_gpu, test::sum{}, x);
  }
  gate.open();
  CHECK(total.get() == 200);
  CHECK(test::traffic(rt).ints() == 101);
  CHECK_FALSE(is_used_in_place(rt, cached_ones(rt, 100)));
}

TEST_CASE("threads that submit at once share a small cache") {
  tandem::runtime rt(test::with_cache_of(32));
  std::vector<long> totals(3);
  std::vector<std::jthread> submitters;
  submitters.reserve(totals.size());
  for (long& total : totals) {
    submitters.emplace_back([&] {
      for (int round = 0; round < 10; ++round) {
        auto x = cached_ones(rt, 16);
        rt.submit(on_gpu, test::increment{}, x);
        rt.submit(on_cpu, test::increment{}, x.slice(0, 4));
        total += rt.submit(on_gpu, test::sum{}, x).get();
        rt.submit(on_gpu, test::increment{}, x);
      }
    });
  }
  submitters.clear();
  CHECK(totals == std::vector<long>(3, 360));
}

TEST_SUITE_END();
