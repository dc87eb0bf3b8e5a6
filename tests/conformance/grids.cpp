// A loop is one task on a device. Each of its forms gives the same results there as on the cores.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <tandem/profile.hpp>

#include <algorithm>
#include <numeric>

using tandem::on_gpu;

namespace {

struct number_cells {
  std::size_t rows, columns;
  TANDEM_FN void operator()(std::size_t plane, std::size_t row, std::size_t column, tandem::inout<int> x) const {
    x[(plane * rows + row) * columns + column] += static_cast<int>(plane * 10'000 + row * 100 + column);
  }
};

struct product_of_indices {
  TANDEM_FN std::size_t operator()(std::size_t row, std::size_t column) const { return row * column; }
};

struct add_tile {
  TANDEM_FN void operator()(std::size_t i, tandem::in<int> tile, tandem::inout<int> totals) const {
    for (const int each : tile) totals[i] += each;
  }
};

// No device's clock has more than a billion ticks a second.
struct spin_for {
  static constexpr bool heavy = true;
  tandem::detail::gpu::word ticks;
  TANDEM_FN void operator()(std::size_t, tandem::inout<int> runs) const {
    namespace machine = tandem::detail::gpu::machine;
    for (const auto begun = machine::wall(); machine::wall() - begun < ticks;) machine::pause();
    ++runs[0];
  }
};

struct sum_with_halo {
  static constexpr unsigned team_size = 64;
  TANDEM_FN void operator()(tandem::team& team, std::size_t, tandem::in<int> around, tandem::out<int> total) const {
    const auto copy = team.scratch<int>(around.size());
    team.for_each(copy.size(), [&](std::size_t i) { copy[i] = around[i]; });
    const int sum = team.reduce(copy.size(), 0, std::plus<>{}, [&](std::size_t i) { return copy[i]; });
    team.once([&] { total[0] = sum; });
  }
};

struct sum_of_tile {
  TANDEM_FN long operator()(tandem::team& team, std::size_t, tandem::in<int> tile) const {
    return team.reduce(tile.size(), 0L, std::plus<>{}, [&](std::size_t i) { return tile[i]; });
  }
};

struct count_neighbours {
  TANDEM_FN void operator()(std::size_t, std::size_t, tandem::in2d<int> around, tandem::out2d<int> tile) const {
    for (std::size_t row = 0; row < tile.rows(); ++row) {
      for (int& each : tile.row(row)) each = static_cast<int>(around.rows() * around.columns());
    }
  }
};

struct value_at {
  TANDEM_FN long operator()(std::size_t i, tandem::in<int> x) const { return x[i]; }
};

struct add_amount {
  TANDEM_FN void operator()(std::size_t i, long amount, tandem::inout<int> x) const {
    x[i] += static_cast<int>(amount);
  }
};

struct step_on {
  TANDEM_FN long operator()(long value) const { return value * 3 % 1001 + 1; }
};

struct uneven_float {
  TANDEM_FN float operator()(std::size_t i) const {
    return static_cast<float>(i % 1013) * (i % 3 == 0 ? -1e3F : 0.37F);
  }
};

// A body that may write is folded by other code.
struct uneven_float_with_view {
  TANDEM_FN float operator()(std::size_t i, tandem::inout<int>) const { return uneven_float{}(i); }
};

template <class Body>
struct in_a_kernel : Body {
  static constexpr bool heavy = true;
};

// Too large to be reduced in registers, or to be a result on the resident workers.
struct tally {
  int of[100];
};
struct merge {
  TANDEM_FN tally operator()(tally sum, const tally& more) const {
    for (int i = 0; i < 100; ++i) sum.of[i] += more.of[i];
    return sum;
  }
};
struct vote {
  TANDEM_FN tally operator()(std::size_t i) const {
    tally one{};
    one.of[i % 100] = 1;
    return one;
  }
};

struct many_captures {
  int addends[400];
  TANDEM_FN void operator()(std::size_t i, tandem::inout<int> x) const { x[i] += addends[i % 400]; }
};

// On both sides of each limit at which a grid changes its form.
std::vector<std::size_t> lengths() {
  std::vector<std::size_t> all{0, 1, 3, 17, 255, 257, 1024, 1025};
  for (const std::size_t large : {9'000U, 70'000U, 300'000U, 3'000'000U}) all.push_back(test::scaled(large));
  return all;
}

template <class Range>
std::size_t count_of(const Range& range, int value) {
  return static_cast<std::size_t>(std::count(range.begin(), range.end(), value));
}

// Always a kernel. With many `Words`, its arguments go through host memory.
template <std::size_t Words>
struct add_to_shared {
  static constexpr bool heavy = true;
  unsigned own[Words];
  TANDEM_FN unsigned operator()(std::size_t i, tandem::in<unsigned> shared) const { return shared[0] + own[i % Words]; }
};

}  // namespace

TEST_CASE("a chain of loops visits every element once a loop, as one GPU task each and none on the cores") {
  tandem::runtime rt(test::on_device());
  for (const std::size_t n : lengths()) {
    CAPTURE(n);
    auto x = rt.alloc<int>(n + 1);
    const tandem::statistics before = rt.stats();
    for (int round = 0; round < 6; ++round) rt.for_each(on_gpu, n, test::add_one{}, x);
    CHECK(rt.reduce(on_gpu, n, 0L, std::plus<>{}, value_at{}, x).get() == static_cast<long>(6 * n));
    CHECK(count_of(x, 6) == n);
    CHECK(x[n] == 0);
    CHECK(rt.stats().gpu_tasks - before.gpu_tasks == 7);
    CHECK(rt.stats().cpu_tasks == before.cpu_tasks);
  }
}

TEST_CASE("loops of changing length and single tasks keep their order, through more packets than the ring holds") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(3000);
  std::vector<int> expected(x.size());
  for (std::size_t round = 0; round < test::scaled(11'000); ++round) {
    const std::size_t n = round * 7919 % (round % 50 == 0 ? x.size() : x.size() / 100);
    rt.for_each(on_gpu, n, test::add_one{}, x);
    for (std::size_t i = 0; i < n; ++i) ++expected[i];
    if (round % 3 != 0) continue;
    rt.submit(on_gpu, test::fill{}, static_cast<int>(round), x.slice(n, 1));
    expected[n] = static_cast<int>(round);
  }
  rt.wait();
  CHECK(std::equal(x.begin(), x.end(), expected.begin()));
}

TEST_CASE("a loop over extents gets each combination of indices once") {
  test::on_each_side([](tandem::runtime& rt, const auto& where) {
    auto x = rt.alloc<int>(std::size_t{5} * 37 * 19);
    rt.for_each(where, tandem::extents{5, 37, 19}, number_cells{37, 19}, x).get();
    for (std::size_t i = 0; i < x.size(); ++i)
      REQUIRE(x[i] == static_cast<int>(i / 19 / 37 * 10'000 + i / 19 % 37 * 100 + i % 19));
    const auto products = [&](int rows, int columns) {
      return rt.reduce(where, tandem::extents{rows, columns}, std::size_t{0}, std::plus<>{}, product_of_indices{})
          .get();
    };
    CHECK(products(101, 11) == 5050 * 55);
    CHECK(products(101, 0) == 0);
    CHECK_MENTIONS(test::message_of([&] { rt.for_each(where, tandem::extents{SIZE_MAX, 2, 2}, number_cells{}, x); }),
                   "extents");
  });
}

TEST_CASE("a team runs each iteration, on its own tile and halo") {
  test::on_each_side([](tandem::runtime& rt, const auto& where) {
    constexpr std::size_t tile = 100, halo = 3;
    for (const std::size_t tiles : {std::size_t{1}, std::size_t{5}, test::scaled(4000)}) {
      auto x = rt.alloc<int>(tiles * tile - 41);
      std::iota(x.begin(), x.end(), 0);
      auto sums = rt.alloc<int>(tiles);
      rt.for_each(where, tiles, sum_with_halo{}, tandem::tiled(x, tile, halo), tandem::tiled(sums, 1)).get();
      for (std::size_t i = 0; i < tiles; ++i) {
        const std::size_t first = i == 0 ? 0 : i * tile - halo, end = std::min(x.size(), (i + 1) * tile + halo);
        REQUIRE(sums[i] == std::accumulate(x.begin() + first, x.begin() + end, 0));
      }
      const long total = rt.reduce(where, tiles, 0L, std::plus<>{}, sum_of_tile{}, tandem::tiled(x, tile)).get();
      CHECK(total == std::accumulate(x.begin(), x.end(), 0L));
    }
  });
}

TEST_CASE("tiles that are prefetched while their writer runs are read as it leaves them") {
  tandem::runtime rt(test::on_device());
  constexpr int steps = 20, tile = 7;
  const std::size_t n = test::scaled(test::device() == "cuda" ? 30'000 : 3000);
  auto x = rt.alloc<int>(n * tile - 1, tandem::memory::device), totals = rt.alloc<int>(n);
  for (int step = 0; step < steps; ++step) {
    rt.for_each(on_gpu, x.size(), test::add_one{}, x);
    rt.for_each(on_gpu, n, add_tile{}, tandem::tiled(x, tile), totals);
  }
  rt.wait();
  constexpr int each = steps * (steps + 1) / 2;
  CHECK(std::count(totals.begin(), totals.end(), tile * each) == static_cast<std::ptrdiff_t>(n - 1));
  CHECK(totals[n - 1] == (tile - 1) * each);
}

TEST_CASE("a trace gives each kernel of a chain its own time") {
  tandem::options traced = test::on_device();
  traced.trace = "/dev/null";
  tandem::runtime rt(traced);
  auto runs = rt.alloc<int>(1);
  for (int round = 0; round < 2; ++round) {  // the second is known to be short, and so has few marks
    for (int step = 0; step < 40; ++step) {
      const bool is_long = round == 1 && step == 21;
      rt.for_each(on_gpu.named(is_long ? "long" : "short"), 1, spin_for{is_long ? 2'000'000U : 0U}, runs);
    }
    rt.wait();
  }
  double longest = 0;
  tandem::read_profile(rt, [&](const tandem::profile::run& each) {
    if (each.name == "long") longest = each.actual;
  });
  CHECK(runs[0] == 80);
  CHECK(longest > 0.0019);
}

TEST_CASE("the halo of a tile in two dimensions is cut off at the edges") {
  test::on_each_side([](tandem::runtime& rt, const auto& where) {
    auto from = rt.alloc<int>(140), to = rt.alloc<int>(140);
    const auto source = tandem::as_2d(from.slice(0, from.size()), 10, 14),
               target = tandem::as_2d(to.slice(0, to.size()), 10, 14);
    const tandem::extents tile{4, 5};
    rt.for_each(where, tandem::extents{3, 3}, count_neighbours{}, tandem::tiled(source, tile, 1),
                tandem::tiled(target, tile))
        .get();
    CHECK(target(0, 0) == 5 * 6);
    CHECK(target(4, 5) == 6 * 7);
    CHECK(target(9, 13) == 3 * 5);
    CHECK(count_of(to, 0) == 0);
  });
}

TEST_CASE("a loop's length and arguments may come from earlier tasks") {
  test::on_each_side([](tandem::runtime& rt, const auto& where) {
    for (const int each : {-1, 0, 1, 900}) {
      auto sizes = rt.alloc<int>(7), x = rt.alloc<int>(7000);
      rt.submit(where, test::fill{}, each, sizes);
      const auto n = rt.reduce(where, sizes.size(), 0L, std::plus<>{}, value_at{}, sizes);
      rt.for_each(where, n, add_amount{}, n, x);
      const long length = std::max(0, 7 * each);
      CHECK(rt.reduce(where, n, 0L, std::plus<>{}, value_at{}, x).get() == length * length);
      CHECK(count_of(x, 0) == x.size() - static_cast<std::size_t>(length));
    }
  });
}

TEST_CASE("a result passes along a chain of GPU tasks, however long ago it was made") {
  tandem::runtime rt(test::on_device());
  const auto first = rt.submit(on_gpu, step_on{}, 5L);
  auto link = first;
  long expected = step_on{}(5);
  for (std::size_t i = 0; i < test::scaled(30'000); ++i) {
    link = rt.submit(on_gpu, step_on{}, link);
    expected = step_on{}(expected);
  }
  CHECK(link.get() == expected);
  CHECK(rt.submit(on_gpu, step_on{}, first).get() == step_on{}(step_on{}(5)));
}

TEST_CASE("a GPU reduction gives the same bits every time, whichever executor runs it") {
  tandem::runtime rt(test::on_device());
  const auto check = [&]<class Body>(Body body, auto&... views) {
    for (const std::size_t n : lengths()) {
      CAPTURE(n);
      const float once = rt.reduce(on_gpu, n, 0.F, std::plus<>{}, in_a_kernel<Body>{}, views...).get();
      std::vector<tandem::task<float>> sums(6);
      for (auto& sum : sums) sum = rt.reduce(on_gpu, n, 0.F, std::plus<>{}, body, views...);
      for (auto& sum : sums) CHECK(std::bit_cast<std::uint32_t>(sum.get()) == std::bit_cast<std::uint32_t>(once));
    }
  };
  auto unused = rt.alloc<int>(1);
  check(uneven_float{});
  check(uneven_float_with_view{}, unused);
}

TEST_CASE("a loop may have large results and large captures") {
  test::on_each_side([](tandem::runtime& rt, const auto& where) {
    const std::size_t hundreds = test::scaled(500);
    const tally votes = rt.reduce(where, 100 * hundreds, tally{}, merge{}, vote{}).get();
    CHECK(count_of(std::span(votes.of), static_cast<int>(hundreds)) == 100);

    many_captures body{};
    std::iota(std::begin(body.addends), std::end(body.addends), 1);
    for (const std::size_t n : lengths()) {
      auto x = rt.alloc<int>(n + 1);
      rt.for_each(where, n, body, x).get();
      CHECK(count_of(x, 400) == n / 400);
    }
  });
}

TEST_CASE("a kernel that follows an awaited reduction at once sees what the host has written in between") {
  tandem::runtime rt(test::on_device());
  auto shared = rt.alloc<unsigned>(1);
  const unsigned length = test::device() == "cuda" ? 100'000 : 3000;
  const auto wrong_sums = [&](auto body) {
    unsigned wrong = 0;
    for (unsigned step = 0; step < test::scaled(1000); ++step) {
      shared[0] = step;
      std::ranges::fill(body.own, 2 * step);
      wrong += rt.reduce(on_gpu, length, 0U, std::plus<>{}, body, shared).get() != 3 * step * length ? 1 : 0;
    }
    return wrong;
  };
  CHECK(wrong_sums(add_to_shared<1>{}) == 0);
  CHECK(wrong_sums(add_to_shared<200>{}) == 0);
}
