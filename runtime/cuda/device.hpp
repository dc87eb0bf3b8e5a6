// All of a CUDA back end except its code: which kernel the workers are, and how they find a task's entry.
#pragma once

#include "runtime/backend.hpp"
#include "runtime/cuda/host_blocks.hpp"
#include "runtime/cuda/pinning.hpp"
#include "runtime/cuda/stack_limit.hpp"
#include "runtime/cuda/stream.hpp"

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <functional>
#include <mutex>
#include <optional>
#include <set>

namespace tandem::detail::cuda {

// The most threads that fit a multiprocessor whatever a task's register count.
inline constexpr int team_size = 256;
// One works while the other waits for memory, and three quarters of the threads are left for other kernels.
inline constexpr int workers_per_multiprocessor = 2;
// So a block of an urgent task always fits beside them.
inline constexpr int workers_left_out = 2;
inline constexpr int blocks_per_multiprocessor = 8;
inline constexpr unsigned most_blocks = 1U << 20;
// For spawned tasks. Each warp needs queues of its own, and half of the threads are left for other kernels.
inline constexpr int spawning_per_multiprocessor = 4;

// Bounds the list of the application's allocations. To forget one costs a wait for one lease.
inline constexpr std::size_t most_noticed = 4096;

using device_memory = std::unique_ptr<void, cudaError_t (*)(void*)>;

// Non-blocking, or the application's default stream would wait for every lease.
inline stream make_stream() {
  cudaStream_t made = nullptr;
  check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "create a stream");
  return stream(made);
}

inline int device_count() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "find an NVIDIA GPU and driver");
  return count;
}

inline int current_device() {
  int current = 0;
  check(cudaGetDevice(&current), "choose a GPU");
  return current;
}

class device : public backend, private kernel_source {
 public:
  explicit device(const backend_settings& settings) : stack_(settings.stack_bytes) {
    if (!pins_in_place_ && attribute(cudaDevAttrUnifiedAddressing) == 0) {
      throw error("this GPU cannot reach host memory at the host's own addresses");
    }

    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device_), "describe the GPU");
    const int multiprocessors = properties.multiProcessorCount;
    description_ = {.name = properties.name,
                    .blocks_at_once = static_cast<unsigned>(multiprocessors * blocks_per_multiprocessor),
                    .most_blocks = most_blocks,
                    .team_size = team_size,
                    .has_wide_teams = true,
                    .ordinal = static_cast<unsigned>(device_),
                    .most_teams = team_size / static_cast<unsigned>(properties.warpSize),
                    .devices_alike = count_alike(),
                    .ticks_per_microsecond = attribute(cudaDevAttrClockRate) / 1000.0,
                    .wall_ticks_per_microsecond = 1000,
                    .copies_in_streams = true,
                    .reaches_all_host_memory = attribute(cudaDevAttrPageableMemoryAccess) != 0,
                    .shares_host_memory = attribute(cudaDevAttrIntegrated) != 0 ||
                                          attribute(cudaDevAttrPageableMemoryAccessUsesHostPageTables) != 0,
                    .streams = stream_api::cuda};
  }

  ~device() override { begin_closing(); }

  const device_description& description() const override { return description_; }

  bool pin(void* data, std::size_t bytes) override {
    const device_scope scope = make_current();
    if (!pins_in_place_) return pinning::is_pinned(data, bytes);
    pinning::pin(data, bytes);
    outlast_lease();
    return true;
  }

  void unpin(void* data) noexcept override {
    const device_scope scope = make_current();
    pinning::unpin(data);
  }

  void* allocate_pinned(std::size_t bytes) override {
    if (pins_in_place_) return nullptr;
    const device_scope scope = make_current();
    void* const data = host_blocks_.allocate(bytes);
    outlast_lease();
    return data;
  }

  std::optional<bool> reaches(const void* address) override {
    const device_scope scope = make_current();
    cudaPointerAttributes found{};
    const cudaError_t status = cudaPointerGetAttributes(&found, address);
    overlook(status);
    return status == cudaSuccess ? std::optional(found.type != cudaMemoryTypeUnregistered) : std::nullopt;
  }

  void notice_memory(const void* address) override {
    const device_scope scope = make_current();
    const std::optional<unsigned long long> allocation = device_scope::allocation_at(address);
    const std::lock_guard lock(noticed_mutex_);
    if (allocation && noticed_.contains(*allocation)) return;
    outlast_lease();
    if (noticed_.size() == most_noticed) noticed_.clear();
    if (allocation) noticed_.insert(*allocation);
  }

  // Tandem's own streams are non-blocking, so the default one does not wait for them.
  void await_application(bool default_stream_only) override {
    const device_scope scope = make_current();
    check(default_stream_only ? cudaStreamSynchronize(cudaStreamLegacy) : cudaDeviceSynchronize(),
          "wait for another library's work");
  }

  void* allocate(std::size_t bytes) override {
    const device_scope scope = make_current();
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), "allocate " + std::to_string(bytes) + " bytes of device memory");
    device_memory owner(data, &cudaFree);
    finish(cudaMemsetAsync(data, 0, bytes, transfers_.get()), "clear device memory");
    outlast_lease();
    return owner.release();
  }

  void release(void* data) noexcept override {
    const device_scope scope = make_current();
    if (pins_in_place_ || !host_blocks_.release(data)) overlook(cudaFree(data));
  }

  void clear(void* data, std::size_t bytes) override {
    const device_scope scope = make_current();
    finish(cudaMemsetAsync(data, 0, bytes, transfers_.get()), "clear device memory");
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    const device_scope scope = make_current();
    finish(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, transfers_.get()), "copy");
  }

  void copy_rows(void* to, const void* from, std::size_t bytes, std::size_t rows, std::size_t pitch) override {
    if (rows < 2 || pitch > largest_pitch_) return backend::copy_rows(to, from, bytes, rows, pitch);
    const device_scope scope = make_current();
    finish(cudaMemcpy2DAsync(to, pitch, from, pitch, bytes, rows, cudaMemcpyDefault, transfers_.get()), "copy");
  }

  unsigned workers_at_once(const void* kernel) override {
    const device_scope scope = make_current();
    int fitting = 0;
    check(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, kernel, team_size, offsetof(gpu::worker_state, memory)),
        "load a kernel");
    const int each = std::clamp(fitting, 1, spawning_per_multiprocessor);
    return static_cast<unsigned>(attribute(cudaDevAttrMultiProcessorCount) * each);
  }

  std::unique_ptr<device_stream> open_stream(bool urgent) override {
    return std::make_unique<marked_stream>(device_, urgent, static_cast<kernel_source&>(*this));
  }

  void launch(const gpu::lease& terms) override {
    const device_scope scope = make_current();
    std::atomic<cudaStream_t>& slot = leases_[terms.slot];
    if (slot.load() == nullptr) slot.store((owned_leases_[terms.slot] = make_stream()).get());
    gpu::lease argument = terms;
    void* arguments[] = {&argument};
    with_workers([&](const void* kernel) {
      check(cudaLaunchKernel(kernel, terms.workers, team_size, arguments, sizeof(gpu::worker_state), slot.load()),
            "start the workers");
    });
  }

  void drain() noexcept override {
    const device_scope scope = make_current();
    for (const std::atomic<cudaStream_t>& each : leases_) {
      if (each.load() != nullptr) overlook(cudaStreamSynchronize(each.load()));
    }
  }

  // Asking also makes sure that a queued launch reaches the GPU, which spinning alone is not promised to.
  std::optional<std::string> fault() override {
    const device_scope scope = make_current();
    for (const std::atomic<cudaStream_t>& each : leases_) {
      const cudaError_t status = each.load() != nullptr ? cudaStreamQuery(each.load()) : cudaSuccess;
      overlook(status);
      if (status != cudaSuccess && status != cudaErrorNotReady) return describe(status);
    }
    return std::nullopt;
  }

 protected:
  // Calls use(the workers' kernel), which stays the same meanwhile.
  virtual void with_workers(const std::function<void(const void*)>& use) = 0;

  // A constructor must call this.
  void count_workers(const void* kernel) {
    int fitting = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, kernel, team_size, sizeof(gpu::worker_state)),
          "load the workers (does CMAKE_CUDA_ARCHITECTURES name this GPU?)");
    const int all = attribute(cudaDevAttrMultiProcessorCount) * std::clamp(fitting, 1, workers_per_multiprocessor);
    description_.workers =
        std::clamp(static_cast<unsigned>(std::max(all - workers_left_out, all / 2)), 2U, gpu::most_workers);
  }

  device_scope make_current() const { return device_scope(device_); }
  // For a destructor whose members call CUDA: the device stays current until all have gone.
  void begin_closing() {
    if (!closing_) closing_.emplace(device_);
  }
  stack_limit& stack() { return stack_; }
  cudaStream_t transfers() const { return transfers_.get(); }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device_), "describe the GPU");
    return value;
  }

 private:
  static bool pins_in_place(int which) {
    int answer = 0;
    check(cudaDeviceGetAttribute(&answer, cudaDevAttrCanUseHostPointerForRegisteredMem, which), "describe the GPU");
    return answer != 0;
  }

  // All devices reach what allocate_pinned() gives, but what pin() has registered only if they too can pin in place.
  unsigned count_alike() const {
    const int count = device_count();
    for (int other = 0; pins_in_place_ && other < count; ++other) {
      if (!pins_in_place(other)) return 1;
    }
    return static_cast<unsigned>(count);
  }

  // A kernel is only sure to know the memory that existed at its launch, and compute-sanitizer insists on that.
  // A lease that takes longer than this has a long task, and starts nothing more.
  void outlast_lease() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
    for (const std::atomic<cudaStream_t>& each : leases_) {
      cudaError_t status = each.load() != nullptr ? cudaErrorNotReady : cudaSuccess;
      while (status == cudaErrorNotReady && std::chrono::steady_clock::now() < deadline)
        overlook(status = cudaStreamQuery(each.load()));
    }
  }

  void finish(cudaError_t enqueued, const std::string& doing) {
    check(enqueued, doing);
    check(cudaStreamSynchronize(transfers_.get()), doing);
  }

  std::optional<device_scope> closing_;  // first, so that it outlasts the other members
  int device_ = current_device();
  const bool pins_in_place_ = pins_in_place(device_);  // false under WSL 2
  host_blocks host_blocks_;
  stack_limit stack_;
  const std::size_t largest_pitch_ = static_cast<std::size_t>(attribute(cudaDevAttrMaxPitch));
  std::array<stream, gpu::most_leases> owned_leases_{make_stream()};  // the others are made when first used
  std::array<std::atomic<cudaStream_t>, gpu::most_leases> leases_{owned_leases_[0].get()};
  stream transfers_ = make_stream();
  device_description description_;
  std::mutex noticed_mutex_;
  std::set<unsigned long long> noticed_;  // allocations that every lease knows
};

// The application's current device is the first, and the others follow it round.
template <class Backend>
backend* open(const backend_settings& settings) {
  const int count = device_count();
  const device_scope scope((current_device() + static_cast<int>(settings.index)) % count);
  return new Backend(settings);
}

}  // namespace tandem::detail::cuda
