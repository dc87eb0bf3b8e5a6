#include "cuda_tools.hpp"

#include <tandem/error.hpp>

#if defined(TANDEM_CUDA_LIBRARIES)

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <future>
#include <memory>

namespace tandem::kernels {
namespace {

namespace fs = std::filesystem;

// From the toolkit that Tandem was built with, so that the compiler is no newer than the linker. PyTorch, for one, may
// have loaded its own under the same name.
void* open_cuda_library(std::string_view stem) {
  const std::string name = fmt::format("{}.so.{}", stem, CUDART_VERSION / 1000);
  for (const fs::path& each : {fs::path(TANDEM_CUDA_LIBRARIES) / name, fs::path(name)}) {
    if (void* const found = dlopen(each.c_str(), RTLD_NOW | RTLD_LOCAL)) return found;
  }
  throw error(fmt::format("kernels need {} for the GPU, which is not in {}; add its folder to LD_LIBRARY_PATH", name,
                          TANDEM_CUDA_LIBRARIES));
}

class library_tool : public tool {
 protected:
  explicit library_tool(void* library) : tool(file_of(library)), library_(library) {}

  template <class Function>
  Function* find(const char* name) const {
    void* const found = dlsym(library_, name);
    if (found == nullptr) throw error(fmt::format("{} has no {}; kernels need CUDA 12.8", file().string(), name));
    return reinterpret_cast<Function*>(found);
  }

  // For a pair of functions that give a size and then the bytes. Empty if they fail.
  template <class Handle, class Size, class Get>
  static std::string fetch(Handle from, Size size_of, Get get) {
    std::size_t size = 0;
    std::string bytes(size_of(from, &size) == 0 ? size : 0, '\0');
    return !bytes.empty() && get(from, bytes.data()) == 0 ? bytes : std::string();
  }

  static std::string up_to_null(const std::string& log) { return log.substr(0, log.find('\0')); }

 private:
  static fs::path file_of(void* library) {
    const link_map* loaded = nullptr;
    dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
    return fs::absolute(loaded->l_name);
  }

  void* library_;
};

#define TANDEM_FIND(function) find<decltype(function)>(#function)

class nvrtc final : public library_tool {
 public:
  nvrtc() : library_tool(open_cuda_library("libnvrtc")) {
    int major = 0, minor = 0;
    TANDEM_FIND(nvrtcVersion)(&major, &minor);
    has_own_cache_ = major > 12 || minor >= 9;
    // NVRTC asks for this by name alone, and so would not look beside itself.
    dlopen((file().parent_path() / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)).c_str(), RTLD_NOW);
  }

 private:
  outcome work(const fs::path& folder, std::vector<std::string> arguments) const override {
    // It would raise the whole process's limit. Instead it gets a new thread's stack, since a worker's may be small.
    std::vector<const char*> options{"--modify-stack-limit=false"};
    if (has_own_cache_) options.push_back("--no-cache");
    for (std::string& each : arguments) {
      if (each.starts_with("-I")) each = "--include-path=" + (folder / each.substr(2)).string();
      options.push_back(each.c_str());
    }
    return std::async(std::launch::async, [&] { return compile(folder, options); }).get();
  }

  outcome compile(const fs::path& folder, const std::vector<const char*>& options) const {
    nvrtcProgram program = nullptr;
    const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                              TANDEM_FIND(nvrtcDestroyProgram));
    nvrtcResult status = TANDEM_FIND(nvrtcCreateProgram)(&program, contents_of(folder / "source").c_str(), "source", 0,
                                                         nullptr, nullptr);
    if (status == NVRTC_SUCCESS)
      status = TANDEM_FIND(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data());
    const std::string log =
        up_to_null(fetch(program, TANDEM_FIND(nvrtcGetProgramLogSize), TANDEM_FIND(nvrtcGetProgramLog)));
    const std::string code = fetch(program, TANDEM_FIND(nvrtcGetCUBINSize), TANDEM_FIND(nvrtcGetCUBIN));
    if (status != NVRTC_SUCCESS || code.empty()) return {false, log + TANDEM_FIND(nvrtcGetErrorString)(status)};
    write_file(folder / "output", code);
    return {true, log};
  }

  bool has_own_cache_ = false;
};

class nvjitlink final : public library_tool {
 public:
  nvjitlink() : library_tool(open_cuda_library("libnvJitLink")) {}

 private:
  outcome work(const fs::path& folder, std::vector<std::string> arguments) const override {
    std::vector<const char*> options{"-no-cache"};
    std::vector<fs::path> inputs;
    for (const std::string& each : arguments) {
      if (each.starts_with('-')) {
        options.push_back(each.c_str());
      } else {
        inputs.push_back(folder / each);
      }
    }

    nvJitLinkHandle linker = nullptr;
    const std::unique_ptr<nvJitLinkHandle, decltype(&nvJitLinkDestroy)> owner(&linker, TANDEM_FIND(nvJitLinkDestroy));
    nvJitLinkResult status =
        TANDEM_FIND(nvJitLinkCreate)(&linker, static_cast<std::uint32_t>(options.size()), options.data());
    for (const fs::path& each : inputs) {
      if (status == NVJITLINK_SUCCESS)
        status = TANDEM_FIND(nvJitLinkAddFile)(linker, NVJITLINK_INPUT_CUBIN, each.c_str());
    }
    if (status == NVJITLINK_SUCCESS) status = TANDEM_FIND(nvJitLinkComplete)(linker);
    const std::string code = status == NVJITLINK_SUCCESS ? fetch(linker, TANDEM_FIND(nvJitLinkGetLinkedCubinSize),
                                                                 TANDEM_FIND(nvJitLinkGetLinkedCubin))
                                                         : std::string();
    if (code.empty()) {
      const std::string log = fetch(linker, TANDEM_FIND(nvJitLinkGetErrorLogSize), TANDEM_FIND(nvJitLinkGetErrorLog));
      return {false, fmt::format("{}nvJitLink failed with status {}", up_to_null(log), static_cast<int>(status))};
    }
    write_file(folder / "output", code);
    return {true, {}};
  }
};

#undef TANDEM_FIND

}  // namespace

// Never destroyed: a runtime may still be starting its device as the process ends.
const tool& device_compiler() {
  static const auto* const only = new nvrtc;
  return *only;
}

const tool& device_linker() {
  static const auto* const only = new nvjitlink;
  return *only;
}

}  // namespace tandem::kernels

#else

namespace tandem::kernels {

const tool& device_compiler() { throw error("Tandem's kernels were built without CUDA 12.8 or later"); }
const tool& device_linker() { return device_compiler(); }

}  // namespace tandem::kernels

#endif
