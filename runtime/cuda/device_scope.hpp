// Makes a device current for a while, and then leaves the application's thread as it was.
//
// cudaSetDevice() cannot do that: a thread that has no context counts as using device 0, and going back there would
// create one. So this pushes the device's primary context, on which the runtime's calls then work, and pops it. It does
// that too over a context that the application has made for itself, in which Tandem's streams would not be valid.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <map>
#include <mutex>
#include <optional>
#include <utility>

namespace tandem::detail::cuda {

class device_scope {
 public:
  explicit device_scope(int wanted) {
    int current = 0;
    if (cudaGetDevice(&current) != cudaSuccess) return;
    if (current != wanted || driver::get().has_other_context(wanted)) pushed_ = driver::get().push(wanted);
  }
  device_scope(const device_scope&) = delete;
  ~device_scope() {
    if (pushed_) driver::get().pop();
  }

  // A number that no other allocation of this process has had, or will have.
  static std::optional<unsigned long long> allocation_at(const void* address) {
    return driver::get().buffer_id(address);
  }

 private:
  // A program does not link the driver, so that it starts without one. The runtime has loaded it by now.
  class driver {
   public:
    // Never destroyed, since a runtime may be static.
    static driver& get() {
      static auto* const only = new driver;
      return *only;
    }

    bool push(int ordinal) {
      CUctx_st* const context = primary_context(ordinal);
      return context != nullptr && push_(context) == CUDA_SUCCESS;
    }

    bool has_other_context(int ordinal) {
      static thread_local constinit std::pair<int, CUcontext> last_primary{};
      CUcontext current = nullptr;
      if (library_ == nullptr || current_(&current) != CUDA_SUCCESS || current == nullptr) return false;
      if (last_primary != std::pair(ordinal, current)) last_primary = {ordinal, primary_context(ordinal)};
      return current != last_primary.second;
    }

    void pop() const {
      CUcontext popped = nullptr;
      pop_(&popped);
    }

    std::optional<unsigned long long> buffer_id(const void* address) const {
      unsigned long long id = 0;
      const auto at = reinterpret_cast<CUdeviceptr>(address);
      if (library_ == nullptr || attribute_(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, at) != CUDA_SUCCESS)
        return std::nullopt;
      return id;
    }

   private:
    // It is retained for good, as it would be by the runtime.
    CUcontext primary_context(int ordinal) {
      if (library_ == nullptr) return nullptr;
      const std::lock_guard lock(mutex_);
      if (const auto known = contexts_.find(ordinal); known != contexts_.end()) return known->second;
      CUdevice device = 0;
      CUcontext context = nullptr;
      if (device_at_(&device, ordinal) != CUDA_SUCCESS || retain_(&context, device) != CUDA_SUCCESS) return nullptr;
      return contexts_[ordinal] = context;
    }

    template <class Function>
    Function* find(const char* name) const {
      return library_ != nullptr ? reinterpret_cast<Function*>(dlsym(library_, name)) : nullptr;
    }

    void* const library_ = dlopen("libcuda.so.1", RTLD_NOW);
    decltype(&cuDeviceGet) device_at_ = find<decltype(cuDeviceGet)>("cuDeviceGet");
    decltype(&cuDevicePrimaryCtxRetain) retain_ = find<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
    decltype(&cuCtxGetCurrent) current_ = find<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    decltype(&cuCtxPushCurrent) push_ = find<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent_v2");
    decltype(&cuCtxPopCurrent) pop_ = find<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2");
    decltype(&cuPointerGetAttribute) attribute_ = find<decltype(cuPointerGetAttribute)>("cuPointerGetAttribute");
    std::mutex mutex_;
    std::map<int, CUcontext> contexts_;
  };

  bool pushed_ = false;
};

}  // namespace tandem::detail::cuda
