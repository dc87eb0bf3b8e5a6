// The device code that is linked into this program, as Clang's start-up code announced it before main(), and
// that which was compiled later.
#pragma once

#include <tandem/detail/hsa_code.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace tandem::detail::hsa {

inline constexpr unsigned largest_team = 256;

// The host's stand-ins for the kernels that run gpu::serve() and row_copy::run().
const void* workers_symbol();
const void* row_copy_symbol();

struct device_symbol {
  const char* bundle;  // the code of one executable or shared library, for every target
  const char* name;
  bool is_added = false;
};

// Looks up a kernel or device variable by the address of its stand-in on the host.
device_symbol find_symbol(const void* stand_in);

// Adds to targets_in_use().
void add_target_in_use(const std::string&);

struct code_object {
  std::string target;  // such as "gfx942" or "gfx90a:xnack+"
  std::string_view elf;
};

std::vector<code_object> code_objects_in(const char* bundle);

// Whether code for `target` runs on `isa`, such as "gfx942:sramecc+:xnack-". A feature that it leaves out may be
// either.
bool runs_on(std::string_view target, std::string_view isa);

// "gfx942:xnack-" from "amdgcn-amd-amdhsa--gfx942:xnack-"; empty if this names no AMD GPU.
std::string_view target_in(std::string_view triple);

}  // namespace tandem::detail::hsa
