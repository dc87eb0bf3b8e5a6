// Tandem beside the application's own use of CUDA.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tandem/spawn.hpp>
#include <unistd.h>

#if defined(TEST_HAS_CUBLAS)
#include <cublas_v2.h>
#endif

#include <algorithm>
#include <ctime>

namespace {

struct first_in_kernel {
  static constexpr bool heavy = true;
  TANDEM_FN int operator()(std::size_t, tandem::in<int> x) const { return x[0]; }
};

template <int Use>
__global__ void never_used_before(int* value) {
  *value = 42;
}

// Holds a block's share of the GPU until it is released. The deadline keeps a failed test from hanging the GPU.
__global__ void squat(const volatile int* released, int* gave_up) {
  constexpr long long patience = 60'000'000'000;  // half a minute at 2 GHz
  const long long begun = clock64();
  while (threadIdx.x == 0 && *released == 0 && clock64() - begun < patience) __nanosleep(100'000);
  if (threadIdx.x == 0 && *released == 0) *gave_up = 1;
  __syncthreads();
}

struct add_in_team {
  TANDEM_FN void operator()(tandem::team& team, tandem::inout<int> x) const {
    team.for_each(x.size(), [&](std::size_t i) { ++x[i]; });
  }
};

struct count_leaves {
  TANDEM_FN tandem::outcome<long> operator()(tandem::spawner<count_leaves, tandem::sum<long>>& spawn, int depth) const {
    if (depth == 0) return 1;
    spawn(count_leaves{}, depth - 1);
    spawn(count_leaves{}, depth - 1);
    return spawn.then(tandem::sum<long>{});
  }
};

bool tree_works(tandem::runtime& rt) { return tandem::spawn(rt, tandem::on_gpu, count_leaves{}, 20).get() == 1 << 20; }

int attribute(cudaDeviceAttr which) {
  int value = 0;
  cudaDeviceGetAttribute(&value, which, 0);
  return value;
}

// Chains and independent tasks, more than there are workers.
void add_three(tandem::runtime& rt, tandem::buffer<int>& x) {
  for (int round = 0; round < 3; ++round) {
    for (std::size_t i = 0; i < x.size(); ++i) rt.submit(tandem::on_gpu, add_in_team{}, x.slice(i, 1));
  }
  rt.wait();
}

#if defined(TEST_HAS_CUBLAS)
bool cublas_works() {
  cublasHandle_t library = nullptr;
  float* on_device = nullptr;
  float value = 6;
  const float factor = 7;
  const bool done = cublasCreate(&library) == CUBLAS_STATUS_SUCCESS &&
                    cudaMalloc(&on_device, sizeof value) == cudaSuccess &&
                    cublasSetVector(1, sizeof value, &value, 1, on_device, 1) == CUBLAS_STATUS_SUCCESS &&
                    cublasSscal(library, 1, &factor, on_device, 1) == CUBLAS_STATUS_SUCCESS &&
                    cublasGetVector(1, sizeof value, on_device, 1, &value, 1) == CUBLAS_STATUS_SUCCESS;
  cudaFree(on_device);
  cublasDestroy(library);
  return done && value == 42;
}
#endif

// Each `Use` has a kernel of its own, whose first launch loads it.
template <int Use>
bool own_calls_work() {
#if defined(TEST_HAS_CUBLAS)
  if (!cublas_works()) return false;
#endif
  int* on_device = nullptr;
  int value = 0;
  if (cudaMalloc(&on_device, sizeof value) != cudaSuccess) return false;
  never_used_before<Use><<<1, 1>>>(on_device);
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
  for (int i = 0; i < 10; ++i) CHECK(own_calls_work<1>());
  stop = true;
  streamer.join();
  rt.wait();
  CHECK(count[0] == submitted);
}

TEST_CASE("the application's CUDA calls return while tasks spawn without end") {
  tandem::runtime rt(test::on_device());
  const tandem::group doomed;
  const auto endless = tandem::spawn(rt, tandem::on_gpu.within(doomed), count_leaves{}, 60);
  while (rt.stats().gpu_tasks == 0 && !endless.done()) std::this_thread::yield();
  for (int i = 0; i < 3; ++i) CHECK(own_calls_work<3>());
  doomed.cancel();
  CHECK_THROWS_AS(endless.get(), tandem::cancelled);
}

TEST_CASE("a task on a core may synchronise the device while GPU tasks wait for it") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(1);
  auto beside = rt.alloc<int>(1);
  for (int i = 0; i < 10; ++i) {
    for (int k = 0; k < 5000; ++k) rt.submit(tandem::on_gpu, test::increment{}, beside);  // keeps workers resident
    rt.submit([](tandem::inout<int> y) { y[0] += own_calls_work<2>() ? 10 : 0; }, x);
    rt.submit(tandem::on_gpu, test::increment{}, x);
  }
  rt.wait();
  CHECK(x[0] == 110);
  CHECK(beside[0] == 50'000);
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

TEST_CASE("a thread with a context of its own may submit, and keeps that context") {
  tandem::runtime rt(test::on_device());
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto create = reinterpret_cast<CUresult (*)(CUcontext*, unsigned, CUdevice)>(dlsym(driver, "cuCtxCreate_v2"));
  const auto get_current = reinterpret_cast<decltype(&cuCtxGetCurrent)>(dlsym(driver, "cuCtxGetCurrent"));
  const auto destroy = reinterpret_cast<decltype(&cuCtxDestroy)>(dlsym(driver, "cuCtxDestroy_v2"));
  CUcontext own = nullptr, current = nullptr;
  REQUIRE(create(&own, 0, 0) == CUDA_SUCCESS);
  {
    auto x = rt.alloc<int>(1, tandem::memory::cached);
    for (int step = 1; step <= 50; ++step) {
      if (step % 10 == 1) rt.submit(tandem::on_gpu, test::increment{}, x);
      CHECK(rt.reduce(tandem::on_gpu, 10'000, 0, std::plus<>{}, first_in_kernel{}, x).get() ==
            10'000 * ((step + 9) / 10));
    }
  }
  CHECK((get_current(&current) == CUDA_SUCCESS && current == own));
  CHECK(destroy(own) == CUDA_SUCCESS);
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

TEST_CASE("the work completes while the application's kernel holds most of the GPU") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(2000);
  auto flags = rt.alloc<int>(2);
  add_three(rt, x);  // loading a kernel for the first time would wait for the squatter
  CHECK(tree_works(rt));

  // The squatter's fast memory leaves room for no worker beside it, and it leaves four multiprocessors free.
  const int fast_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const int blocks = std::max(1, attribute(cudaDevAttrMultiProcessorCount) - 4);
  cudaStream_t own = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking) == cudaSuccess);
  REQUIRE(cudaFuncSetAttribute(squat, cudaFuncAttributeMaxDynamicSharedMemorySize, fast_bytes) == cudaSuccess);
  REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
  squat<<<blocks, 32, fast_bytes, own>>>(&flags[0], &flags[1]);
  REQUIRE(cudaGetLastError() == cudaSuccess);
  add_three(rt, x);
  CHECK(tree_works(rt));
  CHECK(cudaStreamQuery(own) == cudaErrorNotReady);
  std::atomic_ref(flags[0]).store(1);
  CHECK(cudaStreamSynchronize(own) == cudaSuccess);
  CHECK(flags[1] == 0);
  CHECK(std::count(x.begin(), x.end(), 6) == 2000);
  cudaStreamDestroy(own);
}

TEST_CASE("several runtimes ask for more workers than fit, and the work of each completes") {
  std::array<long, 6> right{};
  std::vector<std::thread> users;
  for (long& own : right) {
    users.emplace_back([&own] {
      tandem::runtime rt(test::on_device(1));
      auto x = rt.alloc<int>(2000);
      for (int i = 0; i < 10; ++i) add_three(rt, x);
      own = std::count(x.begin(), x.end(), 30);
    });
  }
  for (std::thread& each : users) each.join();
  for (const long own : right) CHECK(own == 2000);
}

TEST_CASE("when device memory runs out, the error has the size, and earlier data is intact") {
  tandem::runtime rt(test::on_device());
  auto earlier = rt.alloc<int>(10, tandem::memory::device);
  rt.submit(tandem::on_gpu, test::fill{}, 7, earlier);
  std::size_t unused = 0, total = 0;
  REQUIRE(cudaMemGetInfo(&unused, &total) == cudaSuccess);
  CHECK_MENTIONS(test::message_of([&] { return rt.alloc<char>(total + 1, tandem::memory::device); }),
                 std::to_string(total + 1) + " bytes");
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(rt.submit(tandem::on_gpu, test::sum{}, earlier).get() == 70);
}

// Really pinning all that there is would starve the machine. The driver refuses pages that cannot be had just as well.
TEST_CASE("when memory cannot be pinned, the error has the size, and earlier data is intact") {
  tandem::runtime rt(test::on_device());
  auto earlier = rt.alloc<int>(10);
  rt.submit(tandem::on_gpu, test::fill{}, 7, earlier);
  constexpr std::size_t bytes = 12'345'678;
  void* const unbacked = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::span range(static_cast<char*>(unbacked), bytes);
  CHECK_MENTIONS(test::message_of([&] { return rt.share(range); }), "12345678 bytes");
  munmap(unbacked, bytes);
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(rt.submit(tandem::on_gpu, test::sum{}, earlier).get() == 70);
}

TEST_CASE("after fork the child has its cores, and the parent keeps the GPU") {
  std::optional<tandem::runtime> rt(test::on_device());
  auto x = rt->alloc<int>(1);
  rt->submit(tandem::on_gpu, test::increment{}, x).get();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool refused = test::contains(test::message_of([&] { rt->wait(); }), "fork()");
    x = {};
    rt.reset();
    tandem::runtime own;
    auto y = own.alloc<int>(1);
    const bool has_no_gpu = own.wait_for_devices().empty();
    own.submit(tandem::anywhere, test::increment{}, y).get();
    _exit(refused && has_no_gpu && y[0] == 1 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  rt->submit(tandem::on_gpu, test::increment{}, x).get();
  CHECK(x[0] == 2);
}
