#include "image.hpp"

#include "cache.hpp"
#include "cuda_tools.hpp"

#include <fmt/format.h>
#include <tandem/gpu/linked_code.hpp>

#include <atomic>
#include <mutex>
#include <set>

namespace tandem::kernels {
namespace {

namespace fs = std::filesystem;

std::atomic<unsigned> gpu_architecture{0};  // set once the first image is there

class image {
 public:
  // Never destroyed: a runtime may still be starting its device as the process ends.
  static image& get() {
    static auto* const only = new image;
    return *only;
  }

  void add(unsigned architecture, const fs::path& part) {
    const std::lock_guard my_turn(linking_);
    std::set<fs::path> parts = parts_;  // in order, so that the same kernels find the same image in the cache
    if (!parts.insert(part).second) return;
    if (parts.size() > detail::most_linked_entries) {
      throw error(fmt::format("a process can build at most {} kernels for the GPU; pass what varies as an argument",
                              detail::most_linked_entries - 1));
    }
    std::string linked = link_for(architecture, {parts.begin(), parts.end()});
    parts_ = std::move(parts);
    const std::lock_guard lock(mutex_);
    file_ = std::move(linked);
  }

  std::string file() {
    const std::lock_guard lock(mutex_);
    return file_;
  }

 private:
  std::mutex linking_;  // held for as long as the linker runs
  std::set<fs::path> parts_;
  std::mutex mutex_;
  std::string file_;
};

}  // namespace

fs::path compile_for(unsigned architecture, const std::string& source) {
  return make({.maker = device_compiler(),
               .arguments = {"-std=c++20", "-rdc=true", fmt::format("-arch=sm_{}", architecture), "--minimal",
                             "-default-device", "--disable-warnings",
                             // So that two workers share a multiprocessor, whatever they are linked with.
                             "-Xptxas=--device-function-maxrregcount=128", "-Iinclude", "-Istd",
                             "--pre-include=tandem/kernels/std/math.hpp"},
               .extension = ".cubin",
               .source = source});
}

fs::path link_for(unsigned architecture, const std::vector<fs::path>& parts) {
  std::vector<std::string> arguments{fmt::format("-arch=sm_{}", architecture)};
  for (const fs::path& each : parts) arguments.push_back(each.filename());
  return make({.maker = device_linker(), .arguments = std::move(arguments), .extension = ".image", .inputs = parts});
}

#if !defined(TANDEM_HSA_COMPILER)
bool has_gpu() { return gpu_architecture != 0; }
fs::path compile_for_gpu(const std::string& source) { return compile_for(gpu_architecture, source); }
void add_to_image(const fs::path& compiled, const wire::exports&) { image::get().add(gpu_architecture, compiled); }
#endif

}  // namespace tandem::kernels

std::string tandem::detail::latest_image(unsigned architecture) {
  using namespace kernels;
  if (!has_gpu()) {
    image::get().add(architecture, compile_for(architecture, "#include <tandem/gpu/linked_workers.hpp>\n"));
    gpu_architecture = architecture;
  }
  return image::get().file();
}
