#include "cache.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

namespace tandem::kernels {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_version = "kernels-1";

// Those that a kernel's headers include. tandem/kernels/std/ stands for them.
constexpr const char* standard_headers[]{"cmath", "concepts",  "cstddef", "cstdint",     "functional", "new",
                                         "span",  "stdexcept", "string",  "type_traits", "utility"};

// Found as the library is loaded, since the name may be relative and the program may change its folder.
const fs::path library_file = [] {
  Dl_info found{};
  dladdr(&format_version, &found);
  return fs::weakly_canonical(found.dli_fname);
}();

[[noreturn]] void throw_errno(const fs::path& file) {
  throw fs::filesystem_error("", file, std::error_code(errno, std::generic_category()));
}

class temporary_folder {
 public:
  explicit temporary_folder(const fs::path& parent) {
    std::string name = fs::absolute(parent) / "tandem-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw_errno(parent);
    path_ = name;
  }
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;
  ~temporary_folder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

fs::path header_folder() { return library_file.parent_path() / "include"; }

// The headers count too, since a build from source changes them without changing the version.
std::string read_tandem_identity() {
  if (!fs::exists(header_folder() / "tandem")) {
    throw error(fmt::format("Tandem's headers are not in {}; install it again", header_folder().string()));
  }
  std::string all = TANDEM_VERSION;
  for (const fs::path& each : std::set<fs::path>(fs::recursive_directory_iterator(header_folder()), {})) {
    if (fs::is_regular_file(each)) all += contents_of(each);
  }
  return digest_of(all);
}

fs::path cache_root() {
  if (const fs::path chosen = environment("TANDEM_CACHE"); !chosen.empty()) return chosen;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches / "tandem";
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache" / "tandem";
  throw error("there is nowhere to keep compiled kernels, since HOME is not set; set TANDEM_CACHE to a folder");
}

// What is in it gets run, so it must not be another user's.
fs::path cache_folder() {
  const fs::path root = fs::absolute(cache_root());
  fs::create_directories(root);
  fs::path folder = root / format_version;
  struct stat status{};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || stat(folder.c_str(), &status) != 0)
    throw_errno(folder);
  if (status.st_uid != geteuid() && status.st_uid != 0) {
    throw error(fmt::format("{} belongs to another user; set TANDEM_CACHE to a folder of your own", folder.string()));
  }
  return folder;
}

std::string name_for(const recipe& wanted) {
  static const std::string tandem_identity = read_tandem_identity();
  std::string all =
      fmt::format("{}\n{}\n{}\n", tandem_identity, wanted.maker.identity(), fmt::join(wanted.arguments, " "));
  for (const fs::path& each : wanted.inputs) all += each.filename();
  return digest_of(all + wanted.source) + wanted.extension;
}

void publish(const fs::path& made, const fs::path& entry) {
  const temporary_folder beside(entry.parent_path());
  const fs::path copy = beside.path() / "copy";
  fs::copy_file(made, copy);
  const int file = open(copy.c_str(), O_RDONLY | O_CLOEXEC);
  const bool is_safe = fsync(file) == 0;  // or a crash could leave the name without the contents
  close(file);
  if (!is_safe) throw_errno(copy);
  fs::rename(copy, entry);
}

// Changes the recipe's fatal warnings to errors.
tool::outcome judged(const tool::outcome& result, const recipe& wanted) {
  constexpr std::string_view warning = "warning: ";
  tool::outcome verdict{result.succeeded, {}};
  std::istringstream lines(result.output);
  for (std::string line; std::getline(lines, line); verdict.output += line + '\n') {
    const std::size_t at = line.find(warning);
    const auto is_in_line = [&](std::string_view words) { return line.find(words, at) != std::string::npos; };
    if (at == std::string::npos || std::ranges::none_of(wanted.fatal_warnings, is_in_line)) continue;
    line.replace(at, warning.size(), "error: ");
    verdict.succeeded = false;
  }
  return verdict;
}

void follow(const recipe& wanted, const fs::path& entry) {
  const temporary_folder workshop(fs::temp_directory_path());
  const fs::path& here = workshop.path();
  fs::create_directory_symlink(header_folder(), here / "include");
  for (const fs::path& each : wanted.inputs) fs::create_symlink(each, here / each.filename());
  fs::create_directory(here / "std");
  for (const char* const each : standard_headers) write_file(here / "std" / each, {});
  write_file(here / "source", wanted.source);
  const tool::outcome result = judged(wanted.maker.run(here, wanted.arguments), wanted);
  if (!result.succeeded) throw tool_failure(result.output);
  publish(here / "output", entry);
}

}  // namespace

fs::path make(const recipe& wanted) {
  try {
    fs::path entry = cache_folder() / name_for(wanted);
    if (!fs::exists(entry)) follow(wanted, entry);
    return entry;
  } catch (const fs::filesystem_error& failure) {
    throw error(fmt::format("cannot build a kernel ({}: {}); TANDEM_CACHE and TMPDIR choose the folders for that",
                            failure.path1().string(), failure.code().message()));
  }
}

std::string digest_of(std::string_view text) { return fmt::format("{:016x}", std::hash<std::string_view>{}(text)); }

const fs::path& own_library() { return library_file; }

}  // namespace tandem::kernels
