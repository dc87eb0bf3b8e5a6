#include "tool.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <tandem/kernels.hpp>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace tandem::kernels {
namespace {

namespace fs = std::filesystem;

std::atomic<std::uint64_t> tools_started{0};

bool is_program(const fs::path& file) { return ::access(file.c_str(), X_OK) == 0 && fs::is_regular_file(file); }

fs::path find_program(const fs::path& name) {
  if (name.has_parent_path()) return is_program(name) ? name : fs::path();
  std::istringstream folders(environment("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(folder / name)) return folder / name;
  }
  return {};
}

fs::path chosen_compiler() {
  const std::string chosen = environment("TANDEM_CXX"), name = chosen.empty() ? "c++" : chosen;
  if (const fs::path found = find_program(name); !found.empty()) return fs::absolute(found);
  throw error(fmt::format(
      R"(kernels need "{}", which was not found; install it, or set TANDEM_CXX to the compiler's path)", name));
}

// Diagnostics are matched by their English words. Temporary files go into the tool's own folder, which is also
// removed if it is interrupted.
std::vector<char*> child_environment() {
  static std::string language = "LC_ALL=C", temporaries = "TMPDIR=.";
  std::vector<char*> all{language.data(), temporaries.data()};
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view setting = *each;
    if (!setting.starts_with("LC_ALL=") && !setting.starts_with("TMPDIR=")) all.push_back(*each);
  }
  all.push_back(nullptr);
  return all;
}

}  // namespace

std::string environment(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? value : "";
}

std::string contents_of(const fs::path& file) { return (std::ostringstream() << std::ifstream(file).rdbuf()).str(); }

void write_file(const fs::path& file, std::string_view contents) {
  if (!(std::ofstream(file) << contents << std::flush))
    throw fs::filesystem_error("", file, std::error_code(errno, std::generic_category()));
}

std::string tool::identity() const {
  return fmt::format("{} {} {}", fs::canonical(file_).string(), fs::file_size(file_),
                     fs::last_write_time(file_).time_since_epoch().count());
}

tool::outcome tool::run(const fs::path& folder, const std::vector<std::string>& arguments) const {
  tools_started.fetch_add(1, std::memory_order_relaxed);
  return work(folder, arguments);
}

program host_compiler() { return program(chosen_compiler()); }

tool::outcome program::work(const fs::path& folder, std::vector<std::string> arguments) const {
  const fs::path log = folder / "log";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

  std::string name = file();
  std::vector<char*> words{name.data()};
  for (std::string& each : arguments) words.push_back(each.data());
  words.push_back(nullptr);

  pid_t child = 0;
  int cause = posix_spawn(&child, words[0], &actions, nullptr, words.data(), child_environment().data());
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (cause == 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) cause = errno;
  if (cause != 0) throw error(fmt::format("cannot run {}: {}", name, std::generic_category().message(cause)));
  if (WIFSIGNALED(status)) throw error(fmt::format("{} was ended by signal {}", name, WTERMSIG(status)));
  return {WEXITSTATUS(status) == 0, contents_of(log)};
}

std::uint64_t compilers_started() { return tools_started.load(std::memory_order_relaxed); }

}  // namespace tandem::kernels
