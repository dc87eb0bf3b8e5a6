// The CUDA back end's host code on machines that differ, as the mock plays them.
#include "mock.hpp"
#include "runtime/cuda/device.hpp"
#include "support/support.hpp"

#include <vector>

namespace detail = tandem::detail;

namespace {

class without_code final : public detail::cuda::device {
 public:
  explicit without_code(const detail::backend_settings& settings) : device(settings) { count_workers(nullptr); }
  detail::gpu::word entry_address(const detail::gpu_kind&) override { return 0; }

 private:
  void with_workers(const std::function<void(const void*)>& use) override { use(nullptr); }
  detail::cuda::loaded_kernel kernel_for(const void*) override { return {}; }
};

tandem::options on_mock(unsigned gpus = 1) { return {.threads = 1, .devices = "cuda", .gpus = gpus}; }

int current_device() { return detail::cuda::current_device(); }

}  // namespace

extern "C" [[gnu::visibility("default")]] detail::backend* tandem_open_cuda(const detail::backend_settings& settings) {
  return detail::cuda::open<without_code>(settings);
}

TEST_CASE("using the second GPU makes no context on the first, and leaves the thread's device alone") {
  cuda_mock::reset(0b11);
  {
    const auto device = detail::open_backend("cuda", {.stack_bytes = 4096, .index = 1});
    CHECK(device->description().name == "mock 1");
    char host[8] = {};
    const auto memory = detail::allocate_private(*device, sizeof host);
    CHECK(device->pin(host, sizeof host));
    device->copy_rows(memory.get(), host, 1, 2, 4);
    device->launch({});
    CHECK_FALSE(device->fault());
    device->drain();
    const auto stream = device->open_stream(false);
    stream->copy(memory.get(), host, 1, 1, 0);
    stream->launch({});
    std::thread([&] { CHECK((!stream->add_mark() && stream->take_mark())); }).join();
    stream->wait();
    device->unpin(host);
  }
  CHECK(cuda_mock::has_context(1));
  CHECK_FALSE(cuda_mock::has_context(0));
  CHECK(current_device() == 0);
}

TEST_CASE("a thread that has chosen a device keeps it") {
  cuda_mock::reset(0b11);
  cudaSetDevice(1);
  CHECK(tandem::runtime(on_mock(2)).wait_for_devices() == std::vector<std::string>{"mock 1", "mock 0"});
  CHECK(current_device() == 1);
}

TEST_CASE("buffers are reachable, aligned and zeroed, whether or not the GPU can use registered memory") {
  for (const unsigned mask : {0b11U, 0b00U}) {
    cuda_mock::reset(mask);
    {
      tandem::runtime rt(on_mock());
      struct alignas(4096) page {
        char first;
      };
      for (const std::size_t pages : {1U, 1000U}) {
        auto x = rt.alloc<page>(pages);
        CHECK(cuda_mock::reaches(0, x.data(), pages * sizeof(page)));
        CHECK(reinterpret_cast<std::uintptr_t>(x.data()) % sizeof(page) == 0);
        CHECK(x[pages - 1].first == 0);
      }
    }
    CHECK(cuda_mock::blocks_held() == 0);
  }
}

TEST_CASE("a GPU that cannot use registered memory shares only what the application has from cudaHostAlloc") {
  cuda_mock::reset(0b00);
  tandem::runtime rt(on_mock());
  std::vector<int> plain(1);
  CHECK_MENTIONS(test::message_of([&] { static_cast<void>(rt.share(plain)); }), "use runtime::alloc");
  void* own = nullptr;
  cudaHostAlloc(&own, sizeof(int), 0);
  std::span pinned(static_cast<int*>(own), 1);
  CHECK(rt.share(pinned).size() == 1);
  CHECK(cudaFreeHost(own) == cudaSuccess);
}

TEST_CASE("a second GPU is used only if it reaches the memory of the first") {
  for (const unsigned mask : {0b00U, 0b01U, 0b10U, 0b11U}) {
    cuda_mock::reset(mask);
    tandem::runtime rt(on_mock(2));
    const bool both = rt.wait_for_devices().size() == 2;
    CHECK(both == (mask != 0b01U));
    CHECK(both == cuda_mock::reaches(1, rt.alloc<int>(1).data(), sizeof(int)));
  }
}
