#include "runtime/hsa/executable.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tandem/error.hpp>

#include <algorithm>

namespace tandem::detail::hsa {
namespace {

const char* own_bundle() { return find_symbol(workers_symbol()).bundle; }

std::optional<code_object> code_for(const gpu_agent& gpu) {
  for (const std::string& isa : gpu.isas) {
    for (const code_object& code : code_objects_in(own_bundle())) {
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

executable::executable(const gpu_agent& gpu) : gpu_(gpu.handle), bundle_(own_bundle()) {
  const code_object code = code_for(gpu).value();
  const std::string loading = fmt::format("load the program's code for {} (it needs ROCr 6 or later)", code.target);

  hsa_code_object_reader_t reader{};
  check(api().code_object_reader_create_from_memory(code.elf.data(), code.elf.size(), &reader), loading);
  reader_ = decltype(reader_)(reader);

  hsa_executable_t loaded{};
  check(api().executable_create_alt(gpu.profile, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &loaded), loading);
  loaded_ = decltype(loaded_)(loaded);
  check(api().executable_load_agent_code_object(loaded, gpu_, reader, nullptr, nullptr), loading);
  check(api().executable_freeze(loaded, nullptr), loading);
}

hsa_executable_symbol_t executable::find(const void* stand_in, std::string_view suffix) const {
  const device_symbol wanted = find_symbol(stand_in);
  // The workers' register count covers only the functions that were linked with them.
  if (wanted.bundle != bundle_) {
    throw error(
        "a task's GPU code is in another executable or shared library than the workers; link all GPU tasks into one");
  }
  const std::string name = fmt::format("{}{}", wanted.name, suffix);
  hsa_executable_symbol_t symbol{};
  check(api().executable_get_symbol_by_name(loaded_.get(), name.c_str(), &gpu_, &symbol), "find the symbol " + name);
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
