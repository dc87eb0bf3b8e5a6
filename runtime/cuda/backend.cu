// The CUDA back end. It is compiled in the user's build, because its kernel must be linked with the user's tasks.
#include "runtime/cuda/device.hpp"
#include "runtime/cuda/nvtx.hpp"

#include <tandem/detail/kernel_list.hpp>
#include <tandem/gpu/worker.hpp>

#include <map>
#include <mutex>

namespace tandem::detail::cuda {
namespace {

__global__ void __launch_bounds__(team_size) resident_workers(const __grid_constant__ gpu::lease terms) {
  gpu::serve(terms);
}

class compiled_backend final : public device {
 public:
  explicit compiled_backend(const backend_settings& settings) : device(settings) {
    count_workers(workers());
    listed_kernel::for_each([](const void* kernel) {
      cudaFuncAttributes unused{};
      overlook(cudaFuncGetAttributes(&unused, kernel));  // its first use will say what is wrong
    });
  }

  ~compiled_backend() override { begin_closing(); }

  gpu::word entry_address(const gpu_kind& kind) override {
    const device_scope scope = make_current();
    stack().make_room_for(attributes_of(workers()).localSizeBytes + attributes_of(kind.device_symbol()).localSizeBytes);
    const std::lock_guard lock(answer_mutex_);
    void* answer = answer_.get();
    void* arguments[] = {&answer};
    check(cudaLaunchKernel(kind.device_symbol(), 1, 1, arguments, 0, transfers()), "find a task's code");
    gpu::word entry = 0;
    copy(&entry, answer, sizeof entry);
    return entry;
  }

 private:
  static const void* workers() { return reinterpret_cast<const void*>(resident_workers); }

  void with_workers(const std::function<void(const void*)>& use) override { use(workers()); }
  loaded_kernel kernel_for(const void* symbol) override {
    if (symbol == nullptr) return {workers(), nullptr, workers_await_};
    const std::lock_guard lock(kernels_mutex_);
    if (const auto known = kernels_.find(symbol); known != kernels_.end()) return known->second;
    const cudaFuncAttributes attributes = attributes_of(symbol);
    stack().make_room_for(attributes.localSizeBytes);
    // See await_last_kernel() and mark_kernel_as_fallible().
    return kernels_[symbol] = {symbol, nullptr, attributes.ptxVersion >= 90, attributes.sharedSizeBytes != 0};
  }

  const bool workers_await_ = attributes_of(workers()).ptxVersion >= 90;
  std::mutex kernels_mutex_;
  std::map<const void*, loaded_kernel> kernels_;  // those that the stack has room for
  std::mutex answer_mutex_;
  device_memory answer_{allocate(sizeof(gpu::word)), &cudaFree};
};

}  // namespace
}  // namespace tandem::detail::cuda

// The library finds these two by name, from another file if it is shared.
extern "C" [[gnu::visibility("default")]] const tandem::detail::profiler_calls* tandem_attached_nvtx() {
  return tandem::detail::nvtx::attached();
}

extern "C" [[gnu::visibility("default")]] tandem::detail::backend* tandem_open_cuda(
    const tandem::detail::backend_settings& settings) {
  using namespace tandem::detail::cuda;
  return open<compiled_backend>(settings);
}
