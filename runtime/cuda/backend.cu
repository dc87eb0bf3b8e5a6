// The CUDA back end. It is compiled in the user's build, because its kernel must be linked with the user's tasks.
#include "runtime/cuda/device.hpp"
#include "runtime/cuda/nvtx.hpp"

#include <tandem/gpu/worker.hpp>

#include <mutex>

namespace tandem::detail::cuda {
namespace {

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

class compiled_backend final : public device {
 public:
  explicit compiled_backend(const backend_settings& settings) : device(settings) {
    count_workers(reinterpret_cast<const void*>(resident_workers), reinterpret_cast<const void*>(heavy_workers));
  }

  gpu::word entry_address(const gpu_kind& kind) override {
    const device_scope scope = make_current();
    const std::lock_guard lock(answer_mutex_);
    void* answer = answer_.get();
    void* arguments[] = {&answer};
    check(cudaLaunchKernel(kind.device_symbol(), 1, 1, arguments, 0, transfers()), "find a task's code");
    gpu::word entry = 0;
    copy(&entry, answer, sizeof entry);
    return entry;
  }

  void launch(const gpu::lease& terms) override { start_lease(workers_for(terms), terms); }

  void run_once(const gpu::lease& terms) override {
    run_to_end(terms.only_kernel != nullptr ? terms.only_kernel : workers_for(terms), terms);
  }

 private:
  static const void* workers_for(const gpu::lease& terms) {
    return reinterpret_cast<const void*>(terms.heavy ? heavy_workers : resident_workers);
  }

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
