// The program's device code, loaded for one GPU. Addresses in it hold for this GPU and this object only.
#pragma once

#include "runtime/hsa/agent.hpp"
#include "runtime/hsa/registry.hpp"

#include <map>
#include <mutex>

namespace tandem::detail::hsa {

struct kernel {
  std::uint64_t object;
  std::uint32_t kernarg_bytes;
  std::uint32_t group_bytes;      // for a work-group
  std::uint32_t private_bytes;    // for a work-item
  bool has_dynamic_stack;         // it may use more than that: it recurses, or calls through a pointer
  std::uint32_t stack_limit = 0;  // a task fails rather than recurse beyond so many of the private bytes; 0 for never
};

// Leaves out the GPUs that the program has no code for. If that is all, the error lists what there is on either side.
platform usable_part_of(platform);

// The target of the code that this GPU gets, which must be usable.
std::string target_for(const gpu_agent&);

// Added code is loaded when a symbol of it is first wanted. Any thread may call any member.
class executable {
 public:
  explicit executable(const gpu_agent&);

  // Each takes the address of a stand-in, as find_symbol() does.
  kernel find_kernel(const void* stand_in) const;
  void* find_variable(const void* stand_in) const;

 private:
  struct loaded_bundle {
    owned<hsa_code_object_reader_t, &functions::code_object_reader_destroy> reader;  // must outlive what it loaded
    owned<hsa_executable_t, &functions::executable_destroy> code;
  };

  hsa_executable_t load(const char* bundle) const;
  hsa_executable_symbol_t find(const void* stand_in, std::string_view suffix) const;

  const gpu_agent& gpu_;
  mutable std::mutex mutex_;
  mutable std::map<const char*, loaded_bundle> loaded_;
};

}  // namespace tandem::detail::hsa
