// A stream for native tasks, whose marks are events.
#pragma once

#include "runtime/device_stream.hpp"

#include <cuda_runtime.h>
#include <tandem/error.hpp>

#include <list>
#include <memory>

namespace tandem::detail::cuda {

class marked_stream final : public device_stream {
 public:
  marked_stream(int device, bool urgent) : device_(device) {
    int usual = 0;
    int highest = 0;
    cudaStream_t made = nullptr;
    make_current();
    require(cudaDeviceGetStreamPriorityRange(&usual, &highest));
    require(cudaStreamCreateWithPriority(&made, cudaStreamNonBlocking, urgent ? highest : usual));
    stream_.reset(made);
  }

  // A thread serves one runtime, and so one device.
  void make_current() override {
    static thread_local constinit bool is_current = false;
    if (!is_current) require(cudaSetDevice(device_));
    is_current = true;
  }

  void* handle() override { return stream_.get(); }

  // The thread is Tandem's own, so its last error is the task's.
  std::optional<std::string> add_mark() override {
    const cudaError_t refusal = cudaGetLastError();
    if (spare_.empty()) {
      cudaEvent_t made = nullptr;
      require(cudaEventCreateWithFlags(&made, cudaEventDisableTiming));
      spare_.emplace_back(made, &cudaEventDestroy);
    }
    require(cudaEventRecord(spare_.front().get(), stream_.get()));
    marks_.splice(marks_.end(), spare_, spare_.begin());
    if (refusal == cudaSuccess || refusal == cudaErrorNotReady) return std::nullopt;
    return std::string("CUDA refused one of its calls: ") + cudaGetErrorString(refusal);
  }

  bool take_mark() override {
    make_current();  // or CUDA would make a context on its first device
    const cudaError_t status = cudaEventQuery(marks_.front().get());
    if (status == cudaErrorNotReady) return false;
    require(status);
    spare_.splice(spare_.end(), marks_, marks_.begin());
    return true;
  }

 private:
  using event = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;

  static void require(cudaError_t status) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // keeps it from the next task
    throw error(cudaGetErrorString(status));
  }

  const int device_;
  std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> stream_{nullptr, &cudaStreamDestroy};
  std::list<event> marks_, spare_;
};

}  // namespace tandem::detail::cuda
