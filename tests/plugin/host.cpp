#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <malloc.h>

#include <cstdlib>
#include <filesystem>
#include <latch>
#include <thread>

namespace {

// tests/package has another build of it, which links the shared library.
const char* plugin_file() {
  const char* const other = std::getenv("TANDEM_TEST_PLUGIN");
  return other != nullptr ? other : TEST_PLUGIN;
}

class plugin {
 public:
  plugin() { REQUIRE_MESSAGE(library_ != nullptr, std::string(dlerror())); }
  plugin(const plugin&) = delete;
  plugin& operator=(const plugin&) = delete;
  ~plugin() { dlclose(library_); }

  int count(int tasks) const { return reinterpret_cast<int (*)(int)>(dlsym(library_, "count_with_tandem"))(tasks); }

 private:
  void* library_ = dlopen(plugin_file(), RTLD_NOW);
};

bool is_loaded() {
  void* const library = dlopen(plugin_file(), RTLD_NOW | RTLD_NOLOAD);
  return library != nullptr && dlclose(library) == 0;
}

long bytes_on_heap() {
  const auto heap = mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
}

long open_files() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

}  // namespace

TEST_CASE("a plug-in is loaded and really unloaded 200 times, and leaves nothing behind") {
  const auto use_once = [] {
    REQUIRE(plugin().count(100) == 100);
    REQUIRE(!is_loaded());
  };
  for (int i = 0; i < 10; ++i) use_once();
  const long bytes = bytes_on_heap();
  const long files = open_files();
  for (int i = 0; i < 200; ++i) use_once();
  CHECK(bytes_on_heap() - bytes < 200 * 512);  // one slab of tasks is 64 KiB
  CHECK(open_files() == files);
}

TEST_CASE("a thread that has used a plug-in may end after it is unloaded") {
  std::latch used(1), unloaded(1);
  std::jthread user;
  {
    const plugin loaded;
    user = std::jthread([&] {
      CHECK(loaded.count(10) == 10);
      used.count_down();
      unloaded.wait();
    });
    used.wait();
  }
  CHECK(!is_loaded());
  unloaded.count_down();
}
