// Tandem beside the application's own use of CUDA, and on a GPU that faults.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <cuda_runtime.h>

#include <ctime>

namespace {

__global__ void never_used_before(int* value) { *value = 42; }

struct trap {
  TANDEM_FN void operator()(tandem::out<int>) const {
#if defined(__CUDA_ARCH__)
    __trap();
#endif
  }
};

bool own_calls_work() {
  int* on_device = nullptr;
  int value = 0;
  if (cudaMalloc(&on_device, sizeof value) != cudaSuccess) return false;
  never_used_before<<<1, 1>>>(on_device);
  return cudaDeviceSynchronize() == cudaSuccess &&
         cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost) == cudaSuccess &&
         cudaFree(on_device) == cudaSuccess && value == 42;
}

}  // namespace

TEST_CASE("the application's CUDA calls return while tasks stream without end") {
  tandem::runtime rt(test::on_device());
  auto count = rt.alloc<int>(1);
  std::atomic<bool> stop{false};
  int submitted = 0;
  std::thread streamer([&] {
    for (; !stop; ++submitted) rt.submit(tandem::on_gpu, test::increment{}, count);
  });
  for (int i = 0; i < 10; ++i) CHECK(own_calls_work());
  stop = true;
  streamer.join();
  rt.wait();
  CHECK(count[0] == submitted);
}

TEST_CASE("a task on a core may synchronise the device while GPU tasks wait for it") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(1);
  for (int i = 0; i < 10; ++i) {
    rt.submit([](tandem::inout<int> y) { y[0] += own_calls_work() ? 10 : 0; }, x);
    rt.submit(tandem::on_gpu, test::increment{}, x);
  }
  rt.wait();
  CHECK(x[0] == 110);
}

TEST_CASE("\"auto\" starts the GPU in the background, and earlier memory is reachable then") {
  tandem::runtime rt;
  auto x = rt.alloc<int>(1);
  rt.submit(tandem::anywhere, test::increment{}, x).get();
  CHECK(rt.stats().cpu_tasks == 1);
  CHECK(rt.wait_for_devices().size() == 1);
  rt.submit(tandem::on_gpu, test::increment{}, x).get();
  CHECK(x[0] == 2);
}

TEST_CASE("an idle runtime has no kernel on the GPU and uses no CPU") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(1);
  rt.submit(tandem::on_gpu, test::increment{}, x).get();
  REQUIRE(cudaDeviceSynchronize() == cudaSuccess);  // would never return beside a kernel that stayed
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 20);
}

// A fault spoils CUDA for the whole process, so this runs in one of its own.
TEST_CASE("a fault fails the tasks in flight by name, and the cores go on" * doctest::test_suite("fault")) {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(1);
  auto y = rt.alloc<int>(1);
  rt.submit(tandem::on_gpu.named("doomed"), trap{}, x);
  const auto reader = rt.submit(test::sum{}, x);
  CHECK_MENTIONS(test::message_of([&] { reader.get(); }), "\"doomed\"");
  CHECK_MENTIONS(test::message_of([&] { rt.submit(tandem::on_gpu, test::increment{}, y).get(); }), "GPU has failed");
  rt.submit(tandem::anywhere, test::increment{}, y).get();
  CHECK(y[0] == 1);
}
