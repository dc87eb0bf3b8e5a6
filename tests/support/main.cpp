#define DOCTEST_CONFIG_IMPLEMENT
#include "support/device_check.hpp"

int main(int argc, char** argv) {
  // What a developer has set for their own programs must not change what is tested.
  for (const char* name : {"TANDEM_THREADS", "TANDEM_DEVICES", "TANDEM_TRACE", "TANDEM_PLACE", "TANDEM_SHAPE",
                           "TANDEM_GPUS", "TANDEM_COST_MODEL"})
    unsetenv(name);

  return test::device_is_there() ? doctest::Context(argc, argv).run() : test::skipped;
}
