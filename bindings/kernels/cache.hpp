// What compilers and linkers have made, kept on disk.
//
// Invariant: a file in the cache is whole, and its name is a digest of all that went into it. It gets that name by a
// rename, so processes need no lock: at worst two make the same file.
#pragma once

#include "tool.hpp"

#include <tandem/error.hpp>

namespace tandem::kernels {

// The tool runs in a folder of its own and sees only plain relative names. There include/ has Tandem's headers, std/
// has empty standard ones, and it must write the file `output`.
struct recipe {
  const tool& maker;
  std::vector<std::string> arguments;
  std::string extension;

  std::string source = {};  // is the file `source`
  // Each appears under its own file name. That stands for its contents in the digest.
  std::vector<std::filesystem::path> inputs = {};
  // A warning that has one of these in it counts as an error.
  std::vector<std::string_view> fatal_warnings = {};
};

// what() is all that the tool printed.
class tool_failure : public error {
 public:
  using error::error;
};

// Returns the file in the cache, having made it if it was not there.
std::filesystem::path make(const recipe&);

std::string digest_of(std::string_view);

// This shared library.
const std::filesystem::path& own_library();

}  // namespace tandem::kernels
