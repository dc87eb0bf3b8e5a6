// The CUDA back end for code that is linked while the program runs. See tandem/gpu/linked_code.hpp.
//
// Invariant: once entry_address() has returned, every lease on the device is of an image whose table has that entry.
#include "runtime/cuda/device.hpp"

#include <tandem/gpu/linked_code.hpp>

#include <map>
#include <mutex>
#include <vector>

namespace tandem::detail::cuda {
namespace {

class loaded_image {
 public:
  explicit loaded_image(std::string its_file) : file(std::move(its_file)) {
    cudaLibrary_t loaded = nullptr;
    check(cudaLibraryLoadFromFile(&loaded, file.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0), "load " + file);
    library_.reset(loaded);
  }

  const void* kernel(const char* name) const {
    cudaKernel_t found = nullptr;
    check(cudaLibraryGetKernel(&found, library_.get(), name), "find a kernel");
    return found;
  }

  gpu::word* variable(const char* name) const {
    void* found = nullptr;
    check(cudaLibraryGetGlobal(&found, nullptr, library_.get(), name), "find a task's code");
    return static_cast<gpu::word*>(found);
  }

  const std::string file;

 private:
  std::unique_ptr<CUlib_st, cudaError_t (*)(cudaLibrary_t)> library_{nullptr, &cudaLibraryUnload};
};

class linked_backend final : public device {
 public:
  explicit linked_backend(const backend_settings& settings) : device(settings) { count_workers(workers()); }
  ~linked_backend() override { begin_closing(); }

  // A running lease may have cached the table, so even the same image needs a new one.
  gpu::word entry_address(const gpu_kind& kind) override {
    const device_scope scope = make_current();
    const std::string name = static_cast<const char*>(kind.device_symbol());
    const std::lock_guard lock(mutex_);
    const auto place = static_cast<gpu::word>(std::ranges::find(entries_, name) - entries_.begin());
    if (place != entries_.size()) return place + 1;

    drain();
    load_latest_image();
    enter(*image_, place, name);
    entries_.push_back(name);
    return place + 1;
  }

 private:
  void with_workers(const std::function<void(const void*)>& use) override {
    const std::lock_guard lock(mutex_);
    use(workers());
  }

  loaded_kernel kernel_for(const void* symbol) override {
    const std::lock_guard lock(mutex_);
    if (symbol == nullptr) return {workers(), image_, architecture_ >= 90};
    if (!kernels_.contains(symbol)) {
      load_latest_image();
      kernels_.emplace(symbol, image_->kernel(static_cast<const char*>(symbol)));
    }
    return {kernels_.at(symbol), image_, architecture_ >= 90};
  }

  void load_latest_image() {
    std::string file = latest_image(architecture_);
    if (file == image_->file) return;
    drain();
    auto next = std::make_shared<const loaded_image>(std::move(file));
    for (std::size_t i = 0; i < entries_.size(); ++i) enter(*next, i, entries_[i]);
    image_ = std::move(next);
    kernels_.clear();
  }

  static constexpr const char* workers_name = "tandem_workers";

  const void* workers() const { return image_->kernel(workers_name); }

  void enter(const loaded_image& code, std::size_t place, const std::string& name) {
    copy(code.variable("tandem_entries") + place, code.variable(name.c_str()), sizeof(gpu::word));
  }

  const unsigned architecture_ = static_cast<unsigned>(10 * attribute(cudaDevAttrComputeCapabilityMajor) +
                                                       attribute(cudaDevAttrComputeCapabilityMinor));
  std::mutex mutex_;
  std::shared_ptr<const loaded_image> image_ = std::make_shared<const loaded_image>(latest_image(architecture_));
  std::vector<std::string> entries_;
  std::map<const void*, const void*> kernels_;  // of image_, by their symbols
};

}  // namespace
}  // namespace tandem::detail::cuda

extern "C" tandem::detail::backend* tandem_open_cuda(const tandem::detail::backend_settings& settings) {
  using namespace tandem::detail::cuda;
  return open<linked_backend>(settings);
}
