// For the main function of a test program.
#pragma once

#include "support/support.hpp"

#include <cstdio>

namespace test {

// The exit status that ctest shows as skipped.
inline constexpr int skipped = 77;

// Says which GPU the tests run on, or why they cannot.
inline bool device_is_there() {
  if (device() != "cuda" && device() != "hsa") return true;
  try {
    tandem::runtime rt({.devices = device()});
    std::printf("testing on %s\n", rt.wait_for_devices().front().c_str());
    return true;
  } catch (const tandem::error& absent) {
    std::printf("skipped: %s\n", absent.what());
    return false;
  }
}

}  // namespace test
