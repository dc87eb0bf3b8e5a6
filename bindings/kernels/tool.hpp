// The programs that compile and link kernels.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::kernels {

class tool {
 public:
  // Looks along PATH unless the name has a slash. If there is no such program, throws an error that ends in `advice`.
  tool(const std::filesystem::path& name, std::string_view advice);

  // Another program of the same installation.
  tool sibling(std::string_view name) const;

  // Changes when the program is replaced. Finding it out starts nothing.
  std::string identity() const;

  struct outcome {
    bool succeeded;
    std::string output;
  };
  // Runs it in `folder`, with no shell, and waits.
  outcome run(const std::filesystem::path& folder, std::vector<std::string> arguments) const;

 private:
  std::filesystem::path path_;
};

// TANDEM_CXX, or else c++.
tool host_compiler();
// TANDEM_NVCC, or else nvcc.
tool device_compiler();

// Empty if it is not set.
std::string environment(const char* variable);
std::string contents_of(const std::filesystem::path&);

}  // namespace tandem::kernels
