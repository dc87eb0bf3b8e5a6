#pragma once

#include "cpu/scratch_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace test {

// Collects what the process writes to stderr, for as long as it lives.
class standard_error {
 public:
  standard_error() { dup2(file_, STDERR_FILENO); }
  standard_error(const standard_error&) = delete;
  standard_error& operator=(const standard_error&) = delete;
  ~standard_error() {
    dup2(original_, STDERR_FILENO);
    close(file_);
    close(original_);
  }

  std::string text() const { return folder_.read("stderr"); }

 private:
  scratch_folder folder_;
  int original_ = dup(STDERR_FILENO);
  int file_ = creat(folder_.path("stderr").c_str(), 0600);
};

template <class Action>
std::string standard_error_of(Action action) {
  const standard_error written;
  action();
  return written.text();
}

}  // namespace test
