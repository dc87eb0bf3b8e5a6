#define DOCTEST_CONFIG_IMPLEMENT
#include "support/support.hpp"

#include <cstdio>

int main(int argc, char** argv) {
  // What a developer has set for their own programs must not change what is tested.
  for (const char* name : {"TANDEM_THREADS", "TANDEM_DEVICES", "TANDEM_TRACE", "TANDEM_PLACE", "TANDEM_SHAPE",
                           "TANDEM_GPUS", "TANDEM_COST_MODEL"})
    unsetenv(name);

  if (const std::string device = test::device(); device == "cuda" || device == "hsa") {
    try {
      tandem::runtime rt({.devices = device});
      std::printf("testing on %s\n", rt.wait_for_devices().front().c_str());
    } catch (const tandem::error& absent) {
      std::printf("skipped: %s\n", absent.what());
      return 77;
    }
  }
  return doctest::Context(argc, argv).run();
}
