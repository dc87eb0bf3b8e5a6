// Native tasks on a real stream. tests/internal/native.cpp has the rest, on sim.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <cuda_runtime.h>

#include <vector>

namespace {

using tandem::cuda_stream;
using tandem::on_gpu;

// It takes its time, so that whatever does not wait for it reads the old value.
__global__ void slowly_double(int* x) {
  __nanosleep(200'000);
  x[threadIdx.x] *= 2;
}

__global__ void write_to(int* address) { *address = 1; }

struct double_all {
  void operator()(cuda_stream stream, tandem::inout<int> x) const {
    slowly_double<<<1, static_cast<unsigned>(x.size()), 0, stream>>>(x.data());
  }
};

}  // namespace

TEST_CASE("a kernel in a native task is ordered with resident tasks and the cores, in every kind of memory") {
  tandem::runtime rt(test::on_device());
  for (const auto kind : {tandem::memory::shared, tandem::memory::device, tandem::memory::cached}) {
    auto x = rt.alloc<int>(64, kind);
    int expected = 0;
    for (int round = 0; round < 8; ++round) {
      rt.submit(on_gpu, test::increment{}, x);
      rt.submit(on_gpu, double_all{}, x);
      rt.submit(on_gpu, double_all{}, x);
      rt.submit(tandem::anywhere, test::increment{}, x);
      expected = (expected + 1) * 4 + 1;
    }
    std::vector<int> found(x.size());
    rt.copy(x, found).get();
    CHECK(found == std::vector(x.size(), expected));
  }
}

TEST_CASE("a launch that CUDA refuses fails its task alone") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(5000);
  CHECK_MENTIONS(test::message_of([&] { rt.submit(on_gpu.named("too wide"), double_all{}, x).get(); }),
                 "\"too wide\" failed: CUDA refused");
  x[0] = 4;
  rt.submit(on_gpu, double_all{}, x.slice(0, 1)).get();
  CHECK(x[0] == 8);
}

TEST_CASE("a bad address in a native task fails it by name, and the cores go on" *
          doctest::test_suite("fault_native")) {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(1), y = rt.alloc<int>(1);
  const auto crash = [](cuda_stream stream, tandem::out<int>) { write_to<<<1, 1, 0, stream>>>(nullptr); };
  rt.submit(on_gpu.named("doomed"), crash, x);
  CHECK_MENTIONS(test::message_of([&] { rt.submit(test::sum{}, x).get(); }), "\"doomed\"");
  CHECK_MENTIONS(test::message_of([&] { rt.submit(on_gpu, double_all{}, y).get(); }), "GPU has failed");
  rt.submit(tandem::anywhere, tandem::either{test::increment{}, double_all{}}, y).get();
  CHECK(y[0] == 1);
}

// CMakeLists.txt has what a profiler must hear of this.
TEST_CASE("named tasks are NVTX ranges, and others are not" * doctest::test_suite("nvtx")) {
  tandem::runtime rt({.threads = 1, .devices = "sim"});
  auto x = rt.alloc<int>(1);
  rt.submit(tandem::on_cpu.named("outer"), [&] { rt.submit(tandem::on_cpu.named("inner"), [] {}).get(); }).get();
  rt.submit(test::increment{}, x);
  rt.submit(on_gpu, test::increment{}, x);
  rt.submit(on_gpu.named("resident"), test::increment{}, x);
  rt.submit(
        on_gpu.named("native"), [](tandem::native_stream<tandem::detail::sim::stream*>, tandem::in<int>) {}, x)
      .get();
  CHECK(x[0] == 3);
}
