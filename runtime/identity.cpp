#include "runtime/identity.hpp"

#include "runtime/topology.hpp"

#include <fmt/format.h>
#include <link.h>

#include <span>
#include <string_view>

namespace tandem::detail {
namespace {

// Hashes the code of the loaded image that this function is in.
int hash_own_image(dl_phdr_info* image, std::size_t, void* hash) {
  const auto here = reinterpret_cast<std::uintptr_t>(&hash_own_image);
  for (const auto& segment : std::span(image->dlpi_phdr, image->dlpi_phnum)) {
    const std::uintptr_t begin = image->dlpi_addr + segment.p_vaddr;
    if (segment.p_type != PT_LOAD || here - begin >= segment.p_memsz) continue;
    *static_cast<std::size_t*>(hash) =
        std::hash<std::string_view>{}({reinterpret_cast<const char*>(begin), segment.p_memsz});
    return 1;
  }
  return 0;
}

}  // namespace

std::string machine_identity() { return topology::processors(); }

std::string build_identity() {
  static const std::size_t hash = [] {
    std::size_t found = 0;
    dl_iterate_phdr(&hash_own_image, &found);
    return found;
  }();
  return fmt::format("{:016x}", hash);
}

}  // namespace tandem::detail
