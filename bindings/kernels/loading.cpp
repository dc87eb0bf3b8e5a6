// The part of a routine that compiles and loads it.
#include "cache.hpp"
#include "image.hpp"
#include "routine.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <future>
#include <map>
#include <mutex>

namespace tandem::kernels {
namespace {

// Named outright, and so part of the digest, because machines of several kinds may share a cache.
std::string instruction_set() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "-march=haswell";
#endif
  return "-mtune=generic";
}

// An empty library with the name of this one. A kernel that is linked with it finds this one when it is loaded, and
// the C++ library through that. To read the real ones would double the time that a kernel takes.
std::filesystem::path stand_in_library() {
  return make({.maker = host_compiler(),
               .arguments = {"-shared", "-nostdlib", "-Wl,-soname," + own_library().filename().string(), "-x", "c++",
                             "source", "-o", "output"},
               .extension = ".so"});
}

// It refuses what compiles as C++ but cannot mean what it does in Python or Lua: `u[r, c]`, `return a, b`, `0 < x < 1`,
// `~(x > 0)`. No option of g++ picks out the chained comparison from harmless advice on parentheses.
std::filesystem::path compile_for_cores(const std::string& source) {
  std::vector<std::string> options{"-std=c++20", "-O3",     instruction_set(),    "-fno-math-errno",
                                   "-fPIC",      "-shared", "-fvisibility=hidden"};
  options.insert(options.end(), {"-Werror=return-type", "-Werror=unused-value", "-Werror=bool-operation",
                                 "-Werror=uninitialized", "-Wno-maybe-uninitialized", "-Wparentheses"});
  options.insert(options.end(), {"-nostdinc++", "-U_GNU_SOURCE", "-D_DEFAULT_SOURCE", "-Iinclude", "-Istd", "-include",
                                 "tandem/kernels/std/math.hpp", "-pipe", "-x", "c++", "source", "-x", "none"});
  const std::filesystem::path stand_in = stand_in_library();
  options.insert(options.end(),
                 {"-nodefaultlibs", "-lm", "-lgcc", "-Wl,--no-as-needed", stand_in.filename(), "-o", "output"});
  return make({.maker = host_compiler(),
               .arguments = std::move(options),
               .extension = ".so",
               .source = source,
               .inputs = {stand_in},
               .fatal_warnings = {"comma-subscript]", "mathematical meaning", "mathematical expression"}});
}

const wire::exports& load_exports(const std::filesystem::path& file) {
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* const found = library != nullptr ? dlsym(library, "tandem_exports") : nullptr;
  if (found != nullptr) return *static_cast<const wire::exports*>(found);

  const std::string why = dlerror();
  constexpr std::string_view undefined = "undefined symbol: ";
  if (const std::size_t at = why.find(undefined); library == nullptr && at != std::string::npos) {
    const std::string symbol = why.substr(at + undefined.size());
    const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                       std::free);
    throw tool_failure(fmt::format("error: undefined reference to '{}'", plain ? plain.get() : symbol));
  }
  throw error(fmt::format("cannot load a kernel ({}); delete {}", why, file.string()));
}

// The two compilers work side by side. If both complain, the first is heard.
const wire::exports& compile_and_load(const std::string& source, bool for_gpu) {
  std::future<std::filesystem::path> on_gpu;
  if (for_gpu) on_gpu = std::async(std::launch::async, compile_for_gpu, source);
  const wire::exports& code = load_exports(compile_for_cores(source));
  if (for_gpu) add_to_image(on_gpu.get(), code);
  return code;
}

}  // namespace

const routine& routine::of(const definition& kernel, const signature& takes, const usage& use, bool for_gpu) {
  static std::mutex mutex;
  static auto* const loaded = new std::map<std::pair<std::string, bool>, routine>;
  const source written = write_source(kernel, takes, use);
  const std::pair key(written.symbol, for_gpu);
  std::unique_lock lock(mutex);
  if (const auto found = loaded->find(key); found != loaded->end()) return found->second;
  lock.unlock();
  try {
    const wire::exports& code = compile_and_load(written.text, for_gpu);
    lock.lock();
    return loaded->try_emplace(key, takes, use, code, for_gpu).first->second;
  } catch (const tool_failure& failure) {
    throw compile_error(explain(failure.what(), kernel, use));
  }
}

}  // namespace tandem::kernels
