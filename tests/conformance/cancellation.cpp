// Cancelling reaches tasks that have been sent to the device but have not started.
#include "support/support.hpp"
#include "support/tasks.hpp"

using tandem::on_gpu;

namespace {

// Says that it has started, then polls until it is told to end, or for far too long.
struct hold {
  tandem::detail::gpu::word* flags;

  TANDEM_FN void operator()(tandem::inout<int>) const {
    namespace machine = tandem::detail::gpu::machine;
    machine::store_host(flags[0], 1);
    for (long polls = 0; polls < 10'000'000 && machine::load_host(flags[1]) == 0; ++polls) machine::pause();
  }
};

struct add_one {
  TANDEM_FN void operator()(std::size_t i, tandem::inout<int> x) const { ++x[i]; }
};

// Tools that need small tests also make a launch wait for its kernel, so the host could not end the hold.
const bool launches_block = test::device() != "sim" && std::getenv("TANDEM_TEST_SMALL") != nullptr;

}  // namespace

TEST_CASE("cancelling skips the group's tasks that wait on the device, and spares the others there" *
          doctest::skip(launches_block)) {
  tandem::runtime rt(test::on_device());
  auto flags = rt.alloc<tandem::detail::gpu::word>(2);
  auto x = rt.alloc<int>(3);
  const tandem::group doomed;
  const tandem::group spared;
  const auto head = rt.submit(on_gpu.within(doomed), hold{flags.data()}, x.slice(0, 1));
  for (int i = 0; i < 200; ++i) {
    rt.submit(on_gpu.within(doomed).after(head), test::increment{}, x.slice(1, 1));
    rt.submit(on_gpu.within(spared).after(head), test::increment{}, x.slice(2, 1));
  }
  while (std::atomic_ref(flags[0]).load() == 0) std::this_thread::yield();
  doomed.cancel();
  std::atomic_ref(flags[1]).store(1);

  spared.wait();
  CHECK_THROWS_AS(doomed.wait(), tandem::cancelled);
  head.get();
  CHECK(x[1] == 0);
  CHECK(x[2] == 200);
  CHECK(rt.stats().gpu_tasks == 201);
}

TEST_CASE("a loop or a replay in a cancelled group does nothing on the device") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(100);
  const tandem::graph increments = rt.record([&](tandem::recorder& r) { r.submit(on_gpu, test::increment{}, x); });
  const tandem::group doomed;
  const auto parent = [&](tandem::inout<int> all) {
    doomed.cancel();
    rt.for_each(on_gpu, all.size(), add_one{}, all);
    rt.replay(increments);
  };
  rt.submit(tandem::on_cpu.within(doomed), parent, x);
  CHECK_THROWS_AS(doomed.wait(), tandem::cancelled);
  CHECK(x[0] == 0);
}
