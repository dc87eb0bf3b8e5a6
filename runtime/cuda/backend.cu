// The CUDA back end. It is compiled in the user's build, because its kernel must be linked with the user's tasks.
#include "runtime/backend.hpp"

#include <cuda_runtime.h>
#include <tandem/gpu/worker.hpp>

#include <algorithm>
#include <cstring>
#include <mutex>

namespace tandem::detail {
namespace {

// The most threads that fit a multiprocessor whatever a task's register count.
constexpr int team_size = 256;
// One works while the other waits for memory, and three quarters of the threads are left for other kernels.
constexpr int workers_per_multiprocessor = 2;
// Eight fill a multiprocessor; sixteen times that evens out the end.
constexpr int launched_per_multiprocessor = 128;
// For spawned tasks. Each warp needs queues of its own, and half of the threads are left for other kernels.
constexpr int spawning_per_multiprocessor = 4;

__global__ void __launch_bounds__(team_size) resident_workers(const __grid_constant__ gpu::lease terms) {
  gpu::serve(terms);
}

struct call_heavy_entry {
  __device__ void operator()(gpu::word entry, const void* wire) const {
    reinterpret_cast<void (*)(const void*, int)>(entry)(wire, 0);  // see device_entry()
  }
};

__global__ void __launch_bounds__(team_size) heavy_workers(const __grid_constant__ gpu::lease terms) {
  gpu::serve(terms, call_heavy_entry{});
}

void check(cudaError_t status, const std::string& doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // keeps our error from the application's next check
  throw error("CUDA cannot " + doing + ": " + cudaGetErrorString(status));
}

// For calls that have nobody to report to.
void overlook(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
}

// Makes a device current, and gives the application's thread its own choice back.
class device_scope {
 public:
  explicit device_scope(int device) {
    if (cudaGetDevice(&previous_) == cudaSuccess && previous_ != device)
      changed_ = cudaSetDevice(device) == cudaSuccess;
  }
  device_scope(const device_scope&) = delete;
  ~device_scope() {
    if (changed_) cudaSetDevice(previous_);
  }

 private:
  int previous_ = 0;
  bool changed_ = false;
};

using device_memory = std::unique_ptr<void, cudaError_t (*)(void*)>;
using stream = std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)>;

// Non-blocking, or the application's default stream would wait for every lease.
stream make_stream() {
  cudaStream_t made = nullptr;
  check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "create a stream");
  return {made, &cudaStreamDestroy};
}

int device_count() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "find an NVIDIA GPU and driver");
  return count;
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "choose a GPU");
  return device;
}

class cuda_backend final : public backend {
 public:
  explicit cuda_backend(const backend_settings& settings) {
    if (attribute(cudaDevAttrCanUseHostPointerForRegisteredMem) == 0) {
      throw error("this GPU cannot reach host memory at the host's own addresses");
    }
    // The linker cannot size a stack behind an indirect call.
    std::size_t stack = 0;
    check(cudaDeviceGetLimit(&stack, cudaLimitStackSize), "read the stack size");
    if (stack < settings.stack_bytes) {
      check(cudaDeviceSetLimit(cudaLimitStackSize, settings.stack_bytes), "reserve the stack in options::gpu_stack");
    }

    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device_), "describe the GPU");
    const int multiprocessors = properties.multiProcessorCount;
    description_ = {
        .name = properties.name,
        .workers = workers_on(multiprocessors, resident_workers),
        // These may take all of a multiprocessor's registers, so they leave some multiprocessors to the others.
        .heavy_workers = workers_on(std::max(1, multiprocessors * 3 / 4), heavy_workers),
        .teams_in_launch = static_cast<unsigned>(multiprocessors * launched_per_multiprocessor),
        .team_size = team_size,
        .most_teams = team_size / static_cast<unsigned>(properties.warpSize),
        .devices_alike = static_cast<unsigned>(device_count()),  // pin() is portable between them
        .ticks_per_microsecond = attribute(cudaDevAttrClockRate) / 1000.0,
        .wall_ticks_per_microsecond = 1000,
        .reaches_all_host_memory = attribute(cudaDevAttrPageableMemoryAccess) != 0};
  }

  const device_description& description() const override { return description_; }

  bool pin(void* data, std::size_t bytes) override {
    const device_scope scope(device_);
    check(cudaHostRegister(data, bytes, cudaHostRegisterMapped | cudaHostRegisterPortable),
          "pin " + std::to_string(bytes) + " bytes of host memory");
    outlast_lease();
    return true;
  }

  void unpin(void* data) noexcept override {
    const device_scope scope(device_);
    overlook(cudaHostUnregister(data));
  }

  void* allocate(std::size_t bytes) override {
    const device_scope scope(device_);
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), "allocate " + std::to_string(bytes) + " bytes of device memory");
    device_memory owner(data, &cudaFree);
    finish(cudaMemsetAsync(data, 0, bytes, transfers_.get()), "clear device memory");
    outlast_lease();
    return owner.release();
  }

  void release(void* data) noexcept override {
    const device_scope scope(device_);
    overlook(cudaFree(data));
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    const device_scope scope(device_);
    finish(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, transfers_.get()), "copy");
  }

  void copy_rows(void* to, const void* from, std::size_t bytes, std::size_t rows, std::size_t pitch) override {
    if (rows < 2 || pitch > largest_pitch_) return backend::copy_rows(to, from, bytes, rows, pitch);
    const device_scope scope(device_);
    finish(cudaMemcpy2DAsync(to, pitch, from, pitch, bytes, rows, cudaMemcpyDefault, transfers_.get()), "copy");
  }

  gpu::word entry_address(const gpu_kind& kind) override {
    const device_scope scope(device_);
    const std::lock_guard lock(answer_mutex_);
    void* answer = answer_.get();
    void* arguments[] = {&answer};
    check(cudaLaunchKernel(kind.device_symbol(), 1, 1, arguments, 0, transfers_.get()), "find a task's code");
    gpu::word entry = 0;
    copy(&entry, answer, sizeof entry);
    return entry;
  }

  void launch(const gpu::lease& terms) override {
    check(start(workers_for(terms), terms, sizeof(gpu::worker_state), terms.heavy ? heavy_leases_ : leases_),
          "start the workers");
  }

  void run_once(const gpu::lease& terms) override {
    constexpr std::size_t state_bytes = offsetof(gpu::worker_state, memory);
    if (terms.only_kernel != nullptr) {
      gpu::launch_wire wire{};
      std::memcpy(wire.bytes, static_cast<const gpu::step*>(terms.only_step) + 1,
                  terms.only_step_bytes - sizeof(gpu::step));
      check(start(terms.only_kernel, terms, state_bytes, launches_, &wire), "start a launch");
    } else {
      const std::size_t staged = terms.program != nullptr ? gpu::fast_bytes : terms.only_step_bytes;
      check(start(workers_for(terms), terms, state_bytes + staged, launches_), "start a launch");
    }
    check(cudaStreamSynchronize(launches_.get()), "finish a launch");
  }

  unsigned workers_at_once(const void* kernel) override {
    const device_scope scope(device_);
    int fitting = 0;
    check(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, kernel, team_size, offsetof(gpu::worker_state, memory)),
        "load a kernel");
    const int each = std::clamp(fitting, 1, spawning_per_multiprocessor);
    return static_cast<unsigned>(attribute(cudaDevAttrMultiProcessorCount) * each);
  }

  void drain() noexcept override {
    overlook(cudaStreamSynchronize(leases_.get()));
    overlook(cudaStreamSynchronize(heavy_leases_.get()));
  }

  // Asking also makes sure that a queued launch reaches the GPU, which spinning alone is not promised to.
  std::optional<std::string> fault() override {
    for (const stream* const each : {&leases_, &heavy_leases_}) {
      const cudaError_t status = cudaStreamQuery(each->get());
      overlook(status);
      if (status != cudaSuccess && status != cudaErrorNotReady) return cudaGetErrorString(status);
    }
    return std::nullopt;
  }

 private:
  static unsigned workers_on(int multiprocessors, void (*kernel)(gpu::lease)) {
    int fitting = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, kernel, team_size, sizeof(gpu::worker_state)),
          "load the workers (does CMAKE_CUDA_ARCHITECTURES name this GPU?)");
    const int workers = multiprocessors * std::clamp(fitting, 1, workers_per_multiprocessor);
    return std::min(static_cast<unsigned>(workers), gpu::ring_slots / 2);
  }

  static const void* workers_for(const gpu::lease& terms) {
    return reinterpret_cast<const void*>(terms.heavy ? heavy_workers : resident_workers);
  }

  cudaError_t start(const void* kernel, gpu::lease terms, std::size_t shared_bytes, const stream& queue,
                    gpu::launch_wire* wire = nullptr) const {
    const device_scope scope(device_);
    void* arguments[] = {&terms, wire};
    return cudaLaunchKernel(kernel, terms.workers, team_size, arguments, shared_bytes, queue.get());
  }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device_), "describe the GPU");
    return value;
  }

  // A kernel is only sure to know the memory that existed at its launch, and compute-sanitizer insists on that.
  void outlast_lease() { drain(); }

  void finish(cudaError_t enqueued, const std::string& doing) {
    check(enqueued, doing);
    check(cudaStreamSynchronize(transfers_.get()), doing);
  }

  int device_ = current_device();
  const std::size_t largest_pitch_ = static_cast<std::size_t>(attribute(cudaDevAttrMaxPitch));
  stream leases_ = make_stream();
  stream heavy_leases_ = make_stream();
  stream launches_ = make_stream();
  stream transfers_ = make_stream();
  std::mutex answer_mutex_;
  device_memory answer_{allocate(sizeof(gpu::word)), &cudaFree};
  device_description description_;
};

}  // namespace
}  // namespace tandem::detail

extern "C" tandem::detail::backend* tandem_open_cuda(const tandem::detail::backend_settings& settings) {
  using namespace tandem::detail;
  // The application's current device is the first, and the others follow it round.
  const int count = device_count();
  const device_scope scope((current_device() + static_cast<int>(settings.index)) % count);
  return new cuda_backend(settings);
}
