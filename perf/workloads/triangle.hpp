// The trisolve row: L x = b by forward substitution, for a sparse lower triangle L with ones on its diagonal.
#pragma once

#include "harness/sampling.hpp"

#include <tandem/config.hpp>

#include <algorithm>
#include <cstdint>
#include <span>

namespace bench {

// A row has from one to so many entries left of the diagonal, but for the first.
inline constexpr unsigned most_entries = 7;

// One row's x. For each of its `count` entries, term(k) is the entry times the x of its column.
template <class Term>
TANDEM_FN double substitute(double b, unsigned count, Term term) {
  for (unsigned k = 0; k < most_entries; ++k) {
    if (k < count) b -= term(k);
  }
  return b;
}

// All of a row that is known before x is, for a GPU's registers.
struct loaded_row {
  TANDEM_FN loaded_row(const std::uint32_t* starts, const double* all_values, const double* all_b, std::size_t row)
      : b(all_b[row]), first(starts[row]), count(starts[row + 1] - first) {
    for (unsigned k = 0; k < most_entries; ++k) values[k] = k < count ? all_values[first + k] : 0;
  }

  // known[k] is the x of entry k's column.
  template <class Known>
  TANDEM_FN double solve(const Known& known) const {
    return substitute(b, count, [&](unsigned k) { return values[k] * known[k]; });
  }

  double b;
  unsigned first, count;
  double values[most_entries]{};
};

// Compressed sparse rows, sorted by level: a row's level is one more than the highest among its columns.
struct triangle {
  explicit triangle(const setting& given);

  std::size_t rows() const { return b.size(); }
  void check(std::span<const double> x) const;

  std::vector<std::uint32_t> starts{0}, columns;
  std::vector<std::uint32_t> level_starts;  // the first row of each level, and then the number of rows
  std::vector<double> values, b, solution;
};

// The same in mirrored arrays (small_gpu_tasks.hpp).
template <template <class> class Array>
struct device_triangle {
  template <class Owner>
  device_triangle(Owner& owner, const setting& given)
      : host(given),
        starts(owner, host.starts),
        columns(owner, host.columns),
        values(owner, host.values),
        b(owner, host.b),
        x(owner, host.rows()) {}

  // `solve()` fills x and waits.
  figures time(const setting& given, const std::function<void()>& solve) {
    const auto run = [&] {
      std::ranges::fill(x.host(), 1e30);
      x.upload();
      const double seconds = seconds_of(solve);
      host.check(x.download());
      return seconds * micro;
    };
    return {sample(given, run, {.warm_ups = 3}).median(std::to_string(host.level_starts.size() - 1) + " levels")};
  }

  triangle host;
  Array<std::uint32_t> starts, columns;
  Array<double> values, b, x;
};

}  // namespace bench
