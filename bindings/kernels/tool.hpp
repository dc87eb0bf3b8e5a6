// What compiles and links kernels.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::kernels {

class tool {
 public:
  virtual ~tool() = default;

  // Changes when the tool is replaced. Finding it out starts nothing.
  std::string identity() const;

  struct outcome {
    bool succeeded;
    std::string output;
  };
  // Runs it as if in `folder`, and waits.
  outcome run(const std::filesystem::path& folder, const std::vector<std::string>& arguments) const;

 protected:
  // A program, or a shared library.
  explicit tool(std::filesystem::path file) : file_(std::move(file)) {}
  const std::filesystem::path& file() const { return file_; }

 private:
  virtual outcome work(const std::filesystem::path& folder, std::vector<std::string> arguments) const = 0;

  std::filesystem::path file_;
};

// It gets no shell.
class program : public tool {
 public:
  explicit program(std::filesystem::path file) : tool(std::move(file)) {}

 private:
  outcome work(const std::filesystem::path& folder, std::vector<std::string> arguments) const override;
};

// TANDEM_CXX, or else c++, which is looked for along PATH unless its name has a slash.
program host_compiler();

// Empty if it is not set.
std::string environment(const char* variable);
std::string contents_of(const std::filesystem::path&);
// Throws a filesystem_error.
void write_file(const std::filesystem::path&, std::string_view contents);

}  // namespace tandem::kernels
