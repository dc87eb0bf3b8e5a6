// What a measurement is given and what it returns. Every system's source file sees this and little else.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

struct setting {
  unsigned threads = 1;  // the process may use this many cores and no others
  bool quick = false;
  int timeout_seconds = 90;  // for one entry; the longest, topic, takes about 30
  std::string circuit;
  double peak_round_ns = 0;          // for the stencil rows: one round of work, at the rate that counts as 100%
  std::function<void()> meet_rival;  // where two processes contend: returns when the other has called it too

  std::size_t size(std::size_t full, std::size_t small) const { return quick ? small : full; }
};

struct figure {
  std::string variant;  // figures are compared only with those of the same variant
  double value = 0;
  double spread = 0;  // the interquartile range, as a fraction of the median
  std::size_t samples = 0;
  std::string note;
  std::map<std::string, double> details = {};  // what else was seen, such as "gpu_share"
  std::string rival = {};                      // the system that it belongs to, in a row whose systems take turns
};

using figures = std::vector<figure>;

// There is nothing to measure here, which is reported but is no failure.
class unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void expect(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// One system's way of doing one row.
struct entry {
  std::string_view row;
  figures (*measure)(const setting&);
  std::string_view method = {};  // tells apart several ways of one system
};

struct enrolled_entry : entry {
  std::string_view system;
};

inline std::vector<enrolled_entry>& enrolled() {
  static std::vector<enrolled_entry> all;
  return all;
}

// A system enrols from its own source file, so a peer that is not installed is simply left out of the build.
struct enrolment {
  enrolment(std::string_view system, std::initializer_list<entry> entries) noexcept {
    for (const entry& each : entries) enrolled().push_back({each, system});
  }
};

// Not a system: its entries find setting::peak_round_ns before the others in their row run.
inline constexpr std::string_view calibration = "peak";

}  // namespace bench
