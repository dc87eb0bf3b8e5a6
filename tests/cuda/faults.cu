// A GPU that faults. That spoils CUDA for the whole process, so each test runs in one of its own.
#include "support/support.hpp"
#include "support/tasks.hpp"

namespace {

struct trap {
  TANDEM_FN void operator()(tandem::out<int>) const {
#if defined(__CUDA_ARCH__)
    __trap();
#endif
  }
};

struct trap_in_loop {
  TANDEM_FN void operator()(std::size_t i, tandem::out<int> x) const {
    if (i == 0) trap{}(x);
  }
};

struct always {
  TANDEM_FN bool operator()() const { return true; }
};

struct write_to {
  TANDEM_FN void operator()(int* address, tandem::out<int>) const { *static_cast<volatile int*>(address) = 1; }
};

// `start` submits something named "doomed" that writes its view, and faults.
template <class Start>
void check_containment(Start start) {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(1);
  auto y = rt.alloc<int>(1);
  const tandem::task<void> doomed = start(rt, x);
  const auto reader = rt.submit(test::sum{}, x);
  std::string told_elsewhere;
  std::thread other_waiter([&] { told_elsewhere = test::message_of([&] { doomed.get(); }); });
  CHECK_MENTIONS(test::message_of([&] { reader.get(); }), "\"doomed\"");
  other_waiter.join();
  CHECK_MENTIONS(told_elsewhere, "\"doomed\"");

  rt.submit(tandem::anywhere, test::increment{}, y).get();
  CHECK(y[0] == 1);
  CHECK_MENTIONS(test::message_of([&] { rt.submit(tandem::on_gpu, test::increment{}, y).get(); }), "GPU has failed");
  auto fresh = rt.alloc<int>(4'000'000);
  rt.submit(tandem::anywhere, test::increment{}, fresh).get();
  CHECK(fresh[0] == 1);
}

}  // namespace

TEST_CASE("a trap fails the tasks in flight by name, and the cores go on" * doctest::test_suite("fault")) {
  check_containment(
      [](tandem::runtime& rt, tandem::buffer<int>& x) { return rt.submit(tandem::on_gpu.named("doomed"), trap{}, x); });
}

TEST_CASE("a bad address fails the tasks in flight by name, and the cores go on" *
          doctest::test_suite("fault_address")) {
  check_containment([](tandem::runtime& rt, tandem::buffer<int>& x) {
    return rt.submit(tandem::on_gpu.named("doomed"), write_to{}, static_cast<int*>(nullptr), x);
  });
}

TEST_CASE("a trap in a launched loop fails it by name, and the cores go on" * doctest::test_suite("fault_launch")) {
  check_containment([](tandem::runtime& rt, tandem::buffer<int>& x) {
    return rt.for_each(tandem::on_gpu.named("doomed"), 100'000'000, trap_in_loop{}, x);
  });
}

TEST_CASE("a trap in an endless graph of kernels fails its replay, and the cores go on" *
          doctest::test_suite("fault_graph")) {
  check_containment([](tandem::runtime& rt, tandem::buffer<int>& x) {
    return rt.replay(rt.record([&](tandem::recorder& r) {
      r.repeat_while([&] {
        r.for_each(tandem::on_gpu.named("doomed"), 100'000'000, trap_in_loop{}, x);
        return r.submit(tandem::on_gpu, always{});
      });
    }));
  });
}
