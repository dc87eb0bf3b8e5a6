// Team tasks give the same results at every width, and several that share a worker do not disturb each other.
#include "support/support.hpp"

#include <limits>
#include <numeric>
#include <vector>

using tandem::on_gpu;

namespace {

// Reverses through scratch memory, and returns the sum.
template <unsigned Width>
struct reverse {
  static constexpr unsigned team_size = Width;

  TANDEM_FN long operator()(tandem::team& team, tandem::inout<long> x, bool fails) const {
    const auto copy = team.scratch<long>(x.size());
    team.for_each(x.size(), [&](std::size_t i) { copy[i] = x[i]; });
    team.for_each(x.size(), [&](std::size_t i) {
      if (fails && i == x.size() / 2) tandem::fail("halfway");
      x[i] = copy[x.size() - 1 - i];
    });
    return team.reduce(x.size(), 0L, std::plus<>{}, [&](std::size_t i) { return x[i]; });
  }
};

// Maps x to scale * x + shift. Composing two is associative, but not commutative.
struct affine {
  unsigned scale, shift;
  bool operator==(const affine&) const = default;
};

struct compose {
  TANDEM_FN affine operator()(affine first, affine second) const {
    return {first.scale * second.scale, first.shift * second.scale + second.shift};
  }
};

struct add_fields {
  static constexpr bool commutative = true;
  TANDEM_FN affine operator()(affine one, affine other) const {
    return {one.scale + other.scale, one.shift + other.shift};
  }
};

struct term {
  TANDEM_FN affine operator()(std::size_t i) const {
    return {static_cast<unsigned>(2 * i + 1), static_cast<unsigned>(i * i)};
  }
};

struct larger {
  static constexpr bool commutative = true;
  TANDEM_FN double operator()(double one, double other) const { return one < other ? other : one; }
};

struct below_zero {
  TANDEM_FN double operator()(std::size_t i) const { return -static_cast<double>((i * 7919 + 13) % 100'003) - 1; }
};

// Row r has 700 r terms.
template <unsigned Width>
struct fold_row {
  static constexpr unsigned team_size = Width;
  static constexpr std::size_t scratch_size = 0;

  TANDEM_FN affine operator()(tandem::team& team, std::size_t row, tandem::out<affine> composed,
                              tandem::out<affine> scanned) const {
    const affine all = team.reduce(700 * row, affine{1, 0}, compose{}, term{});
    team.scan(700 * row + 1, affine{1, 0}, compose{}, term{}, [&](std::size_t i, affine before) {
      if (i == 700 * row) scanned[row] = before;
    });
    team.once([&] { composed[row] = all; });
    return team.reduce(700 * row, affine{0, 0}, add_fields{}, term{});
  }
};

template <unsigned Width>
void check_folded_rows(tandem::runtime& rt) {
  constexpr std::size_t rows = 9;
  auto composed = rt.alloc<affine>(rows), scanned = rt.alloc<affine>(rows);
  const affine total = rt.reduce(on_gpu, rows, affine{0, 0}, add_fields{}, fold_row<Width>{}, composed, scanned).get();
  affine expected_total{0, 0};
  for (std::size_t row = 0; row < rows; ++row) {
    affine expected{1, 0};
    for (std::size_t i = 0; i < 700 * row; ++i) {
      expected = compose{}(expected, term{}(i));
      expected_total = add_fields{}(expected_total, term{}(i));
    }
    CHECK(composed[row] == expected);
    CHECK(scanned[row] == expected);
  }
  CHECK(total == expected_total);
}

// `larger` keeps its left operand if either is a NaN. Returns how many threads got the same as the first.
template <unsigned Width>
struct count_agreeing {
  static constexpr unsigned team_size = Width;

  TANDEM_FN unsigned operator()(tandem::team& team, double not_a_number) const {
    const auto term = [=](std::size_t i) { return i % 2 != 0 ? not_a_number : static_cast<double>(i); };
    const double own = team.reduce(Width, -1.0, larger{}, term);
    const auto first = team.scratch<double>(1);
    team.once([&] { first[0] = own; });
    return team.reduce(Width, 0U, std::plus<>{}, [&](std::size_t) {
      return __builtin_bit_cast(std::uint64_t, own) == __builtin_bit_cast(std::uint64_t, first[0]) ? 1U : 0U;
    });
  }
};

struct copy_cell {
  static constexpr unsigned team_size = 1024;

  TANDEM_FN void operator()(tandem::team& team, std::size_t, tandem::in<int> from, tandem::out<int> to) const {
    team.once([&] { to[0] = from[0] + 1; });
  }
};

struct count_run {
  static constexpr unsigned team_size = 32;
  static constexpr std::size_t scratch_size = 0;

  TANDEM_FN void operator()(tandem::team& team, tandem::inout<int> runs) const {
    team.once([&] { ++runs[0]; });
  }
};

struct take_too_much {
  static constexpr std::size_t scratch_size = 64;
  TANDEM_FN void operator()(tandem::team& team) const { team.scratch<char>(65)[0] = 0; }
};

// Reverses each row three times, so that chains form too. The last time, some rows may fail.
template <unsigned Width>
void check_reversals(tandem::runtime& rt, std::size_t length, bool with_failures) {
  const auto fails = [=](std::size_t row) { return with_failures && row % 7 == 1; };
  const std::size_t tasks = test::scaled(300);
  auto x = rt.alloc<long>(tasks * length);
  std::iota(x.begin(), x.end(), 0L);
  std::vector<tandem::task<long>> sums(tasks);
  for (int round = 0; round < 3; ++round) {
    for (std::size_t i = 0; i < tasks; ++i) {
      sums[i] = rt.submit(on_gpu, reverse<Width>{}, x.slice(i * length, length), round == 2 && fails(i));
    }
  }
  for (std::size_t i = 0; i < tasks; ++i) {
    const auto first = static_cast<long>(i * length);
    const auto last = first + static_cast<long>(length) - 1;
    if (fails(i)) {
      REQUIRE(test::message_of([&] { sums[i].get(); }) == "halfway");
    } else {
      REQUIRE(sums[i].get() == (first + last) * static_cast<long>(length) / 2);
      REQUIRE(x[i * length] == last);
    }
  }
}

}  // namespace

TEST_CASE("every team size gives the same results, with scratch that fits its share and scratch that does not") {
  tandem::runtime rt(test::on_device());
  for (const std::size_t length : {std::size_t{70}, tandem::team::scratch_limit / sizeof(long)}) {
    for (const bool with_failures : {false, true}) {
      check_reversals<1024>(rt, length, with_failures);
      check_reversals<256>(rt, length, with_failures);
      check_reversals<64>(rt, length, with_failures);
      check_reversals<32>(rt, length, with_failures);
    }
  }
}

TEST_CASE("a loop of teams that are wider than a resident worker reduces and scans in order") {
  tandem::runtime rt(test::on_device());
  check_folded_rows<512>(rt);
  check_folded_rows<1024>(rt);
}

TEST_CASE("a combine that says it is commutative gets every value once, and no other, on either side") {
  tandem::runtime rt(test::on_device());
  for (const std::size_t n : {0, 1, 31, 1000, 70'001}) {
    affine sum{0, 0};
    double largest = -1e300;
    for (std::size_t i = 0; i < n; ++i) {
      sum = add_fields{}(sum, term{}(i));
      largest = std::max(largest, below_zero{}(i));
    }
    CHECK(rt.reduce(on_gpu, n, affine{0, 0}, add_fields{}, term{}).get() == sum);
    CHECK(rt.reduce(on_gpu, n, -1e300, larger{}, below_zero{}).get() == largest);
    CHECK(rt.reduce(tandem::on_cpu, n, -1e300, larger{}, below_zero{}).get() == largest);
  }
}

TEST_CASE("every thread gets the same bits from a commutative combine, even where swapping operands changes them") {
  tandem::runtime rt(test::on_device());
  constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
  CHECK(rt.submit(on_gpu, count_agreeing<32>{}, not_a_number).get() == 32);
  CHECK(rt.submit(on_gpu, count_agreeing<256>{}, not_a_number).get() == 256);
  CHECK(rt.submit(on_gpu, count_agreeing<1024>{}, not_a_number).get() == 1024);
}

TEST_CASE("a recorded loop ends whose threads together prefetch 4 GiB at a time") {
  tandem::runtime rt(test::on_device());
  const std::size_t n = test::device() == "cuda" ? 32'768 : 64;  // no other device has so many blocks and prefetches
  auto x = rt.alloc<int>(n, tandem::memory::cached), y = rt.alloc<int>(n, tandem::memory::cached);
  const tandem::graph there_and_back = rt.record([&](tandem::recorder& r) {
    r.for_each(on_gpu, n, copy_cell{}, tandem::tiled(x, 1), tandem::tiled(y, 1));
    r.for_each(on_gpu, n, copy_cell{}, tandem::tiled(y, 1), tandem::tiled(x, 1));
  });
  for (int round = 0; round < 3; ++round) rt.replay(there_and_back);
  rt.wait();
  CHECK(std::ranges::count(x, 6) == static_cast<std::ptrdiff_t>(n));
}

TEST_CASE("a task gets no more scratch than it states, on either side") {
  tandem::runtime rt(test::on_device());
  CHECK_MENTIONS(test::message_of([&] { rt.submit(on_gpu, take_too_much{}).get(); }), "scratch_size");
  CHECK_MENTIONS(test::message_of([&] { rt.submit(tandem::on_cpu, take_too_much{}).get(); }), "scratch_size");
}

TEST_CASE("a stream of small teams is gathered into batches, and each runs once") {
  const test::variable ignored("TANDEM_SHAPE", "64x2");
  tandem::runtime rt(test::on_device());
  const std::size_t tasks = test::scaled(20'000);
  auto runs = rt.alloc<int>(tasks);
  for (int round = 0; round < 3; ++round) {
    for (std::size_t i = 0; i < tasks; ++i) rt.submit(on_gpu, count_run{}, runs.slice(i, 1));
    rt.wait();
  }
  CHECK(std::count(runs.begin(), runs.end(), 3) == static_cast<std::ptrdiff_t>(tasks));
  CHECK(rt.stats().gpu_tasks == 3 * tasks);
  if (test::device() != "hsa") CHECK(rt.stats().batches < 3 * tasks);  // whose workers are not divided
}
