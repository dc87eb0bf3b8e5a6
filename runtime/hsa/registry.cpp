// Clang's start-up code announces device code by calling four functions of libamdhip64. Defining them here would take
// them from a program that also uses HIP. So the linker sends the calls here (--wrap), and they go on to HIP if it is
// there.
#include "runtime/hsa/registry.hpp"

#include <tandem/error.hpp>

#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

namespace tandem::detail::hsa {
namespace {

struct bundle_wrapper {
  std::uint32_t magic, version;
  const char* bundle;
};

class registry {
 public:
  // Never destroyed: start-up and exit code use it in no fixed order.
  static registry& get() {
    static auto* const only = new registry;
    return *only;
  }

  void add_bundle(void** handle, const char* bundle) {
    const std::lock_guard lock(mutex_);
    bundles_[handle] = bundle;
  }

  void add_symbol(void** handle, const void* stand_in, const char* name) {
    const std::lock_guard lock(mutex_);
    symbols_.try_emplace(stand_in, bundles_[handle], name);
  }

  void add_symbol(const device_symbol& added) {
    const std::lock_guard lock(mutex_);
    symbols_.try_emplace(added.name, added);
  }

  void add_target(const std::string& target) {
    const std::lock_guard lock(mutex_);
    targets_.insert(target);
  }

  std::vector<std::string> targets() {
    const std::lock_guard lock(mutex_);
    return {targets_.begin(), targets_.end()};
  }

  void remove_bundle(void** handle) {
    const std::lock_guard lock(mutex_);
    std::erase_if(symbols_, [bundle = bundles_[handle]](const auto& each) { return each.second.bundle == bundle; });
    bundles_.erase(handle);
  }

  device_symbol find(const void* stand_in) {
    const std::lock_guard lock(mutex_);
    const auto found = symbols_.find(stand_in);
    if (found != symbols_.end()) return found->second;
    throw error(
        "the program's AMD GPU code is not registered; make the runtime and submit tasks once main() has begun");
  }

 private:
  std::mutex mutex_;
  std::map<void**, const char*> bundles_;
  std::map<const void*, device_symbol> symbols_;
  std::set<std::string> targets_;
};

std::uint64_t take_word(const char*& at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  at += sizeof word;
  return word;
}

std::string_view take_part(std::string_view& parts) {
  const std::string_view part = parts.substr(0, parts.find(':'));
  parts.remove_prefix(std::min(part.size() + 1, parts.size()));
  return part;
}

}  // namespace

device_symbol find_symbol(const void* stand_in) { return registry::get().find(stand_in); }
void add_symbol(const char* bundle, const char* name) { registry::get().add_symbol({bundle, name, true}); }
std::vector<std::string> targets_in_use() { return registry::get().targets(); }
void add_target_in_use(const std::string& target) { registry::get().add_target(target); }

// After the magic comes a count, then for each entry its offset, its size, and its name with the length first.
std::vector<code_object> code_objects_in(const char* bundle) {
  constexpr std::string_view magic = "__CLANG_OFFLOAD_BUNDLE__";
  if (std::strncmp(bundle, magic.data(), magic.size()) != 0) {
    throw error("the program's AMD GPU code is compressed or in an unknown format; link it with --no-offload-compress");
  }
  std::vector<code_object> found;
  const char* at = bundle + magic.size();
  for (std::uint64_t left = take_word(at); left != 0; --left) {
    const std::uint64_t offset = take_word(at);
    const std::uint64_t size = take_word(at);
    const std::uint64_t name_length = take_word(at);
    const std::string_view target = target_in({at, name_length});
    at += name_length;
    if (!target.empty()) found.push_back({std::string(target), {bundle + offset, size}});
  }
  return found;
}

std::string_view target_in(std::string_view triple) {
  const std::size_t at = triple.find("-gfx");
  return at == std::string_view::npos ? std::string_view() : triple.substr(at + 1);
}

bool runs_on(std::string_view target, std::string_view isa) {
  if (take_part(target) != take_part(isa)) return false;
  while (!target.empty()) {
    if (isa.find(take_part(target)) == std::string_view::npos) return false;
  }
  return true;
}

}  // namespace tandem::detail::hsa

using tandem::detail::hsa::bundle_wrapper;
using tandem::detail::hsa::registry;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

[[gnu::weak]] void** __real___hipRegisterFatBinary(bundle_wrapper*);
[[gnu::weak]] void __real___hipUnregisterFatBinary(void**);
[[gnu::weak]] void __real___hipRegisterFunction(void**, const void*, char*, const char*, int, void*, void*, void*,
                                                void*, int*);
[[gnu::weak]] void __real___hipRegisterVar(void**, void*, char*, const char*, int, std::size_t, int, int);

void** __wrap___hipRegisterFatBinary(bundle_wrapper* wrapper) {
  void** const handle = __real___hipRegisterFatBinary != nullptr ? __real___hipRegisterFatBinary(wrapper)
                                                                 : reinterpret_cast<void**>(wrapper);
  registry::get().add_bundle(handle, wrapper->bundle);
  return handle;
}

void __wrap___hipUnregisterFatBinary(void** handle) {
  registry::get().remove_bundle(handle);
  if (__real___hipUnregisterFatBinary != nullptr) __real___hipUnregisterFatBinary(handle);
}

void __wrap___hipRegisterFunction(void** handle, const void* stand_in, char* function, const char* name, int threads,
                                  void* thread, void* block, void* block_size, void* grid_size, int* wave_size) {
  registry::get().add_symbol(handle, stand_in, name);
  if (__real___hipRegisterFunction == nullptr) return;
  __real___hipRegisterFunction(handle, stand_in, function, name, threads, thread, block, block_size, grid_size,
                               wave_size);
}

void __wrap___hipRegisterVar(void** handle, void* stand_in, char* variable, const char* name, int external,
                             std::size_t bytes, int constant, int global) {
  registry::get().add_symbol(handle, stand_in, name);
  if (__real___hipRegisterVar == nullptr) return;
  __real___hipRegisterVar(handle, stand_in, variable, name, external, bytes, constant, global);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
