// Portable tasks that several source files submit.
#pragma once

#include <tandem/tandem.hpp>

namespace test {

struct fill {
  TANDEM_FN void operator()(int value, tandem::out<int> x) const {
    for (int& each : x) each = value;
  }
};

struct increment {
  TANDEM_FN void operator()(tandem::inout<int> x) const {
    for (int& each : x) ++each;
  }
};

struct sum {
  TANDEM_FN long operator()(tandem::in<int> x) const {
    long total = 0;
    for (const int each : x) total += each;
    return total;
  }
};

// These submit `fill` from a source file that no GPU compiler sees.
tandem::task<void> fill_anywhere_from_host_file(tandem::runtime&, int value, tandem::slice<int>);
tandem::task<void> fill_on_gpu_from_host_file(tandem::runtime&, int value, tandem::slice<int>);

}  // namespace test
