// A CUDA stream, whose marks are events.
#pragma once

#include "runtime/cuda/calls.hpp"
#include "runtime/cuda/device_scope.hpp"
#include "runtime/cuda/graph.hpp"
#include "runtime/device_stream.hpp"

#include <cuda_runtime.h>
#include <tandem/error.hpp>

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace tandem::detail::cuda {

struct stream_destroyer {
  void operator()(cudaStream_t made) const { overlook(cudaStreamDestroy(made)); }
};
using stream = std::unique_ptr<CUstream_st, stream_destroyer>;

class marked_stream final : public device_stream {
 public:
  marked_stream(int device, bool urgent, kernel_source& kernels) : device_(device), kernels_(kernels) {
    int usual = 0;
    int highest = 0;
    cudaStream_t made = nullptr;
    const device_scope scope(device_);
    require(cudaDeviceGetStreamPriorityRange(&usual, &highest));
    require(cudaStreamCreateWithPriority(&made, cudaStreamNonBlocking, urgent ? highest : usual));
    stream_.reset(made);
  }

  ~marked_stream() override { closing_.emplace(device_); }

  // A thread serves one runtime, and so one device.
  void make_current() override {
    static thread_local constinit bool is_current = false;
    if (!is_current) require(cudaSetDevice(device_));
    is_current = true;
  }

  void* handle() override { return stream_.get(); }

  void launch(const gpu::lease& given) override {
    gpu::lease terms = given;
    start(nullptr, terms.launch, {&terms});
  }
  void launch(const void* kernel, const gpu::launch_terms& given, const gpu::launch_args& args) override {
    gpu::launch_terms terms = given;
    start(kernel, terms, {&terms, &args});
  }

  // A list that runs only once is never known to be quick, and so is not worth a graph either.
  void enqueue_all(launch_list& list) override {
    if (!list.is_quick) return device_stream::enqueue_all(list);
    const device_scope scope(device_);
    if (!list.compiled) list.compiled = std::make_shared<kernel_chain>(device_, kernels_, list.launches);
    keep_in_use(list.compiled);
    overlap_.add_others();
    static_cast<const kernel_chain*>(list.compiled.get())->launch(stream_.get());
  }

  unsigned blocks_at_once(const void* kernel, const gpu::launch_terms& terms) override {
    if (const auto known = blocks_at_once_.find(kernel); known != blocks_at_once_.end()) return known->second;
    const device_scope scope(device_);
    int each = 0, multiprocessors = 0;
    require(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        &each, kernels_.kernel_for(kernel).function, static_cast<int>(terms.threads), shared_bytes_of(kernel, terms)));
    require(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device_));
    return blocks_at_once_[kernel] = static_cast<unsigned>(std::max(each, 1) * multiprocessors);
  }

  void copy(void* to, const void* from, std::size_t bytes, std::size_t rows, std::size_t pitch) override {
    const device_scope scope(device_);
    check(rows == 1 ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get())
                    : cudaMemcpy2DAsync(to, pitch, from, pitch, bytes, rows, cudaMemcpyDefault, stream_.get()),
          "copy");
  }

  void wait() override {
    const device_scope scope(device_);
    require(cudaStreamSynchronize(stream_.get()));
    code_in_use_.clear();
  }

  void throw_if_failed() override {
    make_current();
    if (const cudaError_t status = cudaStreamQuery(stream_.get()); status != cudaErrorNotReady) require(status);
  }

  void start_timing() override { record(timers_, spare_timers_, cudaEventDefault); }
  void stop_timing() override { record(timers_, spare_timers_, cudaEventDefault); }
  std::optional<std::chrono::nanoseconds> take_time() override {
    float milliseconds = 0;
    require(cudaEventElapsedTime(&milliseconds, timers_.front().get(), std::next(timers_.begin())->get()));
    spare_timers_.splice(spare_timers_.end(), timers_, timers_.begin(), std::next(timers_.begin(), 2));
    return std::chrono::nanoseconds(static_cast<std::int64_t>(1e6 * milliseconds));
  }

  // The thread is Tandem's own, so its last error is the task's.
  std::optional<std::string> add_mark() override {
    const cudaError_t refusal = cudaGetLastError();
    record(marks_, spare_, cudaEventDisableTiming);
    has_unmarked_launch_ = false;
    if (refusal == cudaSuccess || refusal == cudaErrorNotReady) return std::nullopt;
    return std::string("CUDA refused one of its calls: ") + cudaGetErrorString(refusal);
  }

  bool take_mark() override {
    make_current();  // or CUDA would make a context on its first device
    const cudaError_t status = cudaEventQuery(marks_.front().get());
    if (status == cudaErrorNotReady) return false;
    require(status);
    spare_.splice(spare_.end(), marks_, marks_.begin());
    if (marks_.empty() && !has_unmarked_launch_) code_in_use_.clear();
    return true;
  }

  // An event may be recorded again before it has been reached.
  bool take_mark_early() override {
    spare_.splice(spare_.end(), marks_, marks_.begin());
    return true;
  }

 private:
  using event = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;

  void record(std::list<event>& recorded, std::list<event>& spare, unsigned flags) {
    make_current();  // another thread may have made the launch, and an event belongs to the current device
    if (spare.empty()) {
      cudaEvent_t made = nullptr;
      require(cudaEventCreateWithFlags(&made, flags));
      spare.emplace_back(made, &cudaEventDestroy);
    }
    require(cudaEventRecord(spare.front().get(), stream_.get()));
    recorded.splice(recorded.end(), spare, spare.begin());
  }

  static void require(cudaError_t status) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // keeps it from the next task
    throw error(describe(status));
  }

  void keep_in_use(const std::shared_ptr<const void>& code) {
    if (code && std::ranges::find(code_in_use_, code) == code_in_use_.end()) code_in_use_.push_back(code);
    has_unmarked_launch_ = true;
  }

  // `arguments` refer to `terms`, which this completes.
  void start(const void* symbol, gpu::launch_terms& terms, kernel_arguments arguments) {
    const device_scope scope(device_);
    const loaded_kernel kernel = kernels_.kernel_for(symbol);
    keep_in_use(kernel.code);
    const std::size_t shared_bytes = shared_bytes_of(symbol, terms);
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const bool starts_early = overlap_.add(kernel, terms);
    const cudaLaunchConfig_t how{terms.blocks,  terms.threads, shared_bytes,
                                 stream_.get(), &early,        starts_early ? 1U : 0U};
    check(cudaLaunchKernelExC(&how, kernel.function, arguments.get()), "start a launch");
  }

  std::optional<device_scope> closing_;  // first, so that it outlasts the other members
  const int device_;
  kernel_source& kernels_;
  std::map<const void*, unsigned> blocks_at_once_;
  std::vector<std::shared_ptr<const void>> code_in_use_;
  bool has_unmarked_launch_ = false;
  kernel_overlap overlap_;
  stream stream_;
  std::list<event> marks_, spare_, timers_, spare_timers_;
};

}  // namespace tandem::detail::cuda
