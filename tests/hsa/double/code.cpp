// The test double's loader. It reads the program's real code objects, and gives each task type its host code.
#include "double.hpp"
#include "runtime/hsa/registry.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/auxv.h>
#include <tandem/detail/core.hpp>
#include <tandem/gpu/symbols_amdgpu.hpp>
#include <tandem/kernels/wire.hpp>

#include <algorithm>
#include <fstream>
#include <list>
#include <map>
#include <span>
#include <sstream>

using namespace hsa_double;
namespace detail = tandem::detail;

namespace {

class elf_file {
 public:
  explicit elf_file(std::string_view bytes) : bytes_(bytes) {}

  const Elf64_Ehdr& header() const { return *at<Elf64_Ehdr>(0); }

  // Calls visit(name, symbol) for those in the static or the dynamic table.
  template <class Visit>
  void for_each_symbol(Elf64_Word table_type, Visit visit) const {
    for (const Elf64_Shdr& table : sections()) {
      if (table.sh_type != table_type) continue;
      for (const Elf64_Sym& symbol : std::span(at<Elf64_Sym>(table.sh_offset), table.sh_size / sizeof(Elf64_Sym))) {
        if (symbol.st_shndx != SHN_UNDEF) visit(at<char>(sections()[table.sh_link].sh_offset + symbol.st_name), symbol);
      }
    }
  }

  const void* contents_of(const Elf64_Sym& symbol) const {
    const Elf64_Shdr& section = sections()[symbol.st_shndx];
    return at<char>(section.sh_offset + symbol.st_value - section.sh_addr);
  }

 private:
  template <class T>
  const T* at(std::size_t offset) const {
    return reinterpret_cast<const T*>(bytes_.data() + offset);
  }
  std::span<const Elf64_Shdr> sections() const { return {at<Elf64_Shdr>(header().e_shoff), header().e_shnum}; }

  std::string_view bytes_;
};

// For the name of each entry variable and each type's kernel, the same task's host code. The program's symbol table
// lists every gpu_kind.
std::map<std::string, detail::gpu::entry_function> find_host_entries() {
  std::ostringstream file;
  file << std::ifstream("/proc/self/exe").rdbuf();
  const elf_file program(file.view());
  const std::uintptr_t load_bias = getauxval(AT_ENTRY) - program.header().e_entry;
  std::map<std::string, detail::gpu::entry_function> entries;
  program.for_each_symbol(SHT_SYMTAB, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || !name.starts_with("_ZN6tandem6detail11gpu_kind_of")) return;
    const auto& kind = *reinterpret_cast<const detail::gpu_kind*>(load_bias + symbol.st_value);
    if (kind.host_entry == nullptr) return;  // the kind of a tree's root
    if (kind.device_symbol != nullptr) {
      const auto& symbols = *static_cast<const detail::gpu::entry_symbols*>(kind.device_symbol());
      entries[detail::hsa::find_symbol(symbols.address).name] = kind.host_entry;
    }
    if (kind.launch_symbol != nullptr) {
      const auto& symbols = *static_cast<const detail::gpu::launch_symbols*>(kind.launch_symbol());
      entries[detail::hsa::find_symbol(symbols.kernel).name + std::string(".kd")] = kind.host_entry;
    }
  });
  return entries;
}

// The same for the kernels that were compiled at run time, each of which is a shared library.
void add_loaded_kernels(std::map<std::string, detail::gpu::entry_function>& entries) {
  for (const link_map* each = _r_debug.r_map; each != nullptr; each = each->l_next) {
    void* const library = dlopen(each->l_name, RTLD_NOW | RTLD_NOLOAD);
    const void* const found = library != nullptr ? dlsym(library, "tandem_exports") : nullptr;
    if (found == nullptr) continue;
    const auto& code = *static_cast<const tandem::kernels::wire::exports*>(found);
    const void* const entry = static_cast<const detail::gpu::entry_symbols*>(code.entry_symbol())->address;
    const void* const launch = static_cast<const detail::gpu::launch_symbols*>(code.launch_symbol())->kernel;
    entries[static_cast<const char*>(entry)] = entries[static_cast<const char*>(launch) + std::string(".kd")] =
        code.serve;
  }
}

struct symbol {
  const kernel_descriptor* kernel;
  detail::gpu::entry_function host_code;
};

struct executable {
  const std::string_view* reader = nullptr;
  bool frozen = false;
  std::map<std::string, symbol> symbols;
  std::map<std::uint64_t, std::string> kernel_names;
};

std::list<executable> executables;

template <class T, class Handle>
T& behind(Handle handle) {
  return *reinterpret_cast<T*>(handle.handle);
}

std::uint64_t handle_of(const void* object) { return reinterpret_cast<std::uint64_t>(object); }

const executable* executable_with(std::uint64_t kernel) {
  const auto has_it = [&](const executable& each) { return each.frozen && each.kernel_names.contains(kernel); };
  const auto found = std::ranges::find_if(executables, has_it);
  return found != executables.end() ? &*found : nullptr;
}

}  // namespace

std::string_view hsa_double::name_of_kernel(std::uint64_t object) {
  const executable* const owner = executable_with(object);
  return owner != nullptr ? owner->kernel_names.at(object) : std::string_view();
}

detail::gpu::entry_function hsa_double::task_of_kernel(std::uint64_t object) {
  const executable* const owner = executable_with(object);
  return owner != nullptr ? owner->symbols.at(owner->kernel_names.at(object)).host_code : nullptr;
}

const kernel_descriptor* hsa_double::kernel_at(std::uint64_t object) {
  return name_of_kernel(object).empty() ? nullptr : reinterpret_cast<const kernel_descriptor*>(object);
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void* data, std::size_t bytes,
                                                       hsa_code_object_reader_t* reader) {
  const auto lock = enter();
  require(bytes > sizeof(Elf64_Ehdr) && std::memcmp(data, ELFMAG, SELFMAG) == 0,
          "a code object is one ELF file, not a bundle");
  reader->handle = handle_of(new std::string_view(static_cast<const char*>(data), bytes));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader) {
  const auto lock = enter();
  for (const executable& each : executables)
    require(handle_of(each.reader) != reader.handle, "a reader outlives its executable");
  delete &behind<std::string_view>(reader);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t, hsa_default_float_rounding_mode_t, const char*,
                                       hsa_executable_t* made) {
  const auto lock = enter();
  made->handle = handle_of(&executables.emplace_back());
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t into, hsa_agent_t agent,
                                                   hsa_code_object_reader_t reader, const char*,
                                                   hsa_loaded_code_object_t*) {
  static auto host_entries = find_host_entries();
  const auto lock = enter();
  add_loaded_kernels(host_entries);
  auto& loading = behind<executable>(into);
  require(!loading.frozen, "code is loaded before the executable is frozen");
  loading.reader = &behind<std::string_view>(reader);
  const auto is_for = [&](const std::string& isa) {
    return loading.reader->find("amdgcn-amd-amdhsa--" + isa.substr(0, isa.find(':'))) != std::string_view::npos;
  };
  require(std::ranges::any_of(isas_of(agent), is_for), "a code object is for the agent's instruction set");

  const elf_file code(*loading.reader);
  code.for_each_symbol(SHT_DYNSYM, [&](const std::string& name, const Elf64_Sym& found) {
    if (name.ends_with(".kd")) {
      loading.symbols[name].kernel = static_cast<const kernel_descriptor*>(code.contents_of(found));
      loading.kernel_names[handle_of(code.contents_of(found))] = name;
    }
    if (host_entries.contains(name)) loading.symbols[name].host_code = host_entries.at(name);
  });
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t loaded, const char*) {
  const auto lock = enter();
  behind<executable>(loaded).frozen = true;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_destroy(hsa_executable_t loaded) {
  const auto lock = enter();
  // Every executable of a program shares the bytes of its code, so only the last one is sure to be the one in use.
  const std::string_view* const code = behind<executable>(loaded).reader;
  require(code == nullptr || executables.size() > 1 || !is_in_use(code->data(), code->size()),
          "the workers stop before their code is unloaded");
  executables.remove_if([&](const executable& each) { return handle_of(&each) == loaded.handle; });
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t in, const char* name, const hsa_agent_t*,
                                               hsa_executable_symbol_t* found) {
  const auto lock = enter();
  const auto& loaded = behind<executable>(in);
  require(loaded.frozen, "an executable is frozen before it is used");
  require(!loaded.symbols.contains(std::string(name) + ".kd"), "a kernel's name ends in .kd");
  if (!loaded.symbols.contains(name)) return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  found->handle = handle_of(&loaded.symbols.at(name));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t of, hsa_executable_symbol_info_t attribute,
                                            void* value) {
  const auto lock = enter();
  const auto& found = behind<symbol>(of);
  require((found.kernel == nullptr) == (attribute == HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS),
          "kernels and variables have attributes of their own");
  switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: return answer(value, &found.host_code);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: return answer(value, handle_of(found.kernel));
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE: return answer(value, found.kernel->kernarg_bytes);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE: return answer(value, found.kernel->group_bytes);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE: return answer(value, found.kernel->private_bytes);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK: return answer(value, found.kernel->has_dynamic_stack());
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}
