#include "runtime/hsa/executable.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tandem/error.hpp>

#include <algorithm>

namespace tandem::detail::hsa {
namespace {

const char* own_bundle() { return find_symbol(workers_symbol()).bundle; }

std::optional<code_object> code_for(const gpu_agent& gpu, const char* bundle = own_bundle()) {
  for (const std::string& isa : gpu.isas) {
    for (const code_object& code : code_objects_in(bundle)) {
      if (runs_on(code.target, isa)) return code;
    }
  }
  return std::nullopt;
}

template <class T>
T ask(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute) {
  T value{};
  check(api().executable_symbol_get_info(symbol, attribute, &value), "describe a symbol of the GPU code");
  return value;
}

}  // namespace

platform usable_part_of(platform machine) {
  std::vector<std::string> present;
  present.reserve(machine.gpus.size());
  for (const gpu_agent& gpu : machine.gpus) present.push_back(gpu.isas.empty() ? gpu.product : gpu.isas.front());
  std::erase_if(machine.gpus, [](const gpu_agent& gpu) { return !code_for(gpu); });
  if (!machine.gpus.empty()) return machine;
  std::vector<std::string> built;
  for (const code_object& code : code_objects_in(own_bundle())) built.push_back(code.target);
  const bool has_generic =
      std::ranges::any_of(built, [](const std::string& each) { return each.ends_with("-generic"); });
  throw error(
      fmt::format("this program has no code for {}, only for {}; add the GPU to TANDEM_HSA_ARCHITECTURES and rebuild{}",
                  fmt::join(present, " or "), fmt::join(built, ", "),
                  has_generic ? ", or update a ROCr that is too old for generic code" : ""));
}

std::string target_for(const gpu_agent& gpu) { return code_for(gpu).value().target; }

executable::executable(const gpu_agent& gpu) : gpu_(gpu) { load(own_bundle()); }

hsa_executable_t executable::load(const char* bundle) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = loaded_.find(bundle); found != loaded_.end()) return found->second.code.get();
  const code_object code = code_for(gpu_, bundle).value();
  const std::string loading = fmt::format("load the program's code for {} (it needs ROCr 6 or later)", code.target);
  loaded_bundle made;

  hsa_code_object_reader_t reader{};
  check(api().code_object_reader_create_from_memory(code.elf.data(), code.elf.size(), &reader), loading);
  made.reader = decltype(made.reader)(reader);

  hsa_executable_t loaded{};
  check(api().executable_create_alt(gpu_.profile, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &loaded), loading);
  made.code = decltype(made.code)(loaded);
  check(api().executable_load_agent_code_object(loaded, gpu_.handle, reader, nullptr, nullptr), loading);
  check(api().executable_freeze(loaded, nullptr), loading);
  loaded_.emplace(bundle, std::move(made));
  return loaded;
}

hsa_executable_symbol_t executable::find(const void* stand_in, std::string_view suffix) const {
  const device_symbol wanted = find_symbol(stand_in);
  // Other code may have been compiled with other options, and to need more registers than the workers have.
  if (wanted.bundle != own_bundle() && !wanted.is_added) {
    throw error(
        "a task's GPU code is in another executable or shared library than the workers; link all GPU tasks into one");
  }
  const std::string name = fmt::format("{}{}", wanted.name, suffix);
  hsa_executable_symbol_t symbol{};
  check(api().executable_get_symbol_by_name(load(wanted.bundle), name.c_str(), &gpu_.handle, &symbol),
        "find the symbol " + name);
  return symbol;
}

kernel executable::find_kernel(const void* stand_in) const {
  const hsa_executable_symbol_t symbol = find(stand_in, ".kd");
  return {.object = ask<std::uint64_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT),
          .kernarg_bytes = ask<std::uint32_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE),
          .group_bytes = ask<std::uint32_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE),
          .private_bytes = ask<std::uint32_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE),
          .has_dynamic_stack = ask<bool>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK)};
}

void* executable::find_variable(const void* stand_in) const {
  return ask<void*>(find(stand_in, ""), HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
}

}  // namespace tandem::detail::hsa
