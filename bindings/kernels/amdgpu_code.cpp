// The GPU's code on AMD: each kernel is a code object of its own, whose entry the library's workers call.
#if defined(TANDEM_HSA_COMPILER)

#include "cache.hpp"
#include "image.hpp"

#include <fmt/format.h>
#include <tandem/detail/hsa_code.hpp>

#include <map>
#include <mutex>

namespace tandem::kernels {
namespace {

// No other can load the plug-in.
program clang_of_build() {
  if (std::filesystem::exists(TANDEM_HSA_COMPILER)) return program(TANDEM_HSA_COMPILER);
  throw error(fmt::format("kernels for an AMD GPU need {}, which Tandem was built with; install it, or use on_cpu",
                          TANDEM_HSA_COMPILER));
}

// Never freed, since a later runtime may load it.
const char* bundle_in(const std::filesystem::path& file) {
  static std::mutex mutex;
  static auto* const bundles = new std::map<std::filesystem::path, std::string>;
  const std::lock_guard lock(mutex);
  if (!bundles->contains(file)) bundles->emplace(file, contents_of(file));
  return bundles->at(file).data();
}

}  // namespace

bool has_gpu() { return !detail::hsa::targets_in_use().empty(); }

// Where cmake/tandem-hsa.cmake has an option, it gives the reason.
std::filesystem::path compile_for_gpu(const std::string& source) {
  std::vector<std::string> options{
      "-std=c++20", "-O3",       "-xhip",      "--cuda-device-only", "--gpu-bundle-output", "--no-offload-new-driver",

      "-mcumode",   "-nogpuinc", "-nostdinc++"};
  options.push_back(fmt::format("-mcode-object-version={}", TANDEM_HSA_CODE_VERSION));
  options.push_back(fmt::format("--rocm-device-lib-path={}", TANDEM_HSA_DEVICE_LIBS));
  for (const std::string& each : detail::hsa::targets_in_use()) options.push_back("--offload-arch=" + each);
  options.insert(options.end(), {"-fpass-plugin=include/hsa/tandem_plugin.so", "-Werror=return-type", "-Iinclude",
                                 "-Istd", "-include", "tandem/kernels/amdgpu.hpp", "source", "-o", "output"});
#if __clang_major__ < 20
  options.insert(options.end(), {"-mllvm", "-amdgpu-prealloc-sgpr-spill-vgprs"});
#endif
  return make({.maker = clang_of_build(), .arguments = std::move(options), .extension = ".bundle", .source = source});
}

void add_to_image(const std::filesystem::path& compiled, const wire::exports& code) {
  const auto& entry = *static_cast<const detail::gpu::entry_symbols*>(code.entry_symbol());
  const auto& launch = *static_cast<const detail::gpu::launch_symbols*>(code.launch_symbol());
  for (const void* const name : {entry.address, entry.caller, launch.kernel})
    detail::hsa::add_symbol(bundle_in(compiled), static_cast<const char*>(name));
}

}  // namespace tandem::kernels

#endif
