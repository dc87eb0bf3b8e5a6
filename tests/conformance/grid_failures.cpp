// Grids that fail, are cancelled, or are too long to count in 32 bits.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <algorithm>

using tandem::on_gpu;

namespace {

struct fail_at {
  std::size_t which;
  TANDEM_FN int operator()(std::size_t i, tandem::inout<int>) const {
    if (i == which) tandem::fail("this iteration");
    return 1;
  }
};

struct fail_in_team {
  static constexpr unsigned team_size = 64;
  std::size_t which;
  TANDEM_FN void operator()(tandem::team& team, std::size_t i, tandem::inout<int>) const {
    team.for_each(100, [&](std::size_t member) {
      if (i == which && member == 33) tandem::fail("this iteration");
    });
  }
};

struct announce {
  tandem::detail::gpu::word* started;
  TANDEM_FN int operator()(std::size_t i) const {
    if (i == 0) tandem::detail::gpu::machine::store_host(*started, 1);
    return 0;
  }
};

struct no_predecessor {
  TANDEM_FN int operator()(std::size_t) const { return -1; }
};

// The other warps never meet this one again.
struct fail_in_first_warp {
  static constexpr unsigned team_size = 64;
  static constexpr bool heavy = true;
  TANDEM_FN void operator()(tandem::team& team) const {
    if (tandem::detail::team_access::place_of(team).rank < tandem::detail::gpu::machine::warp_size())
      tandem::fail("a warp");
  }
};

struct high_half {
  TANDEM_FN std::size_t operator()(std::size_t i) const { return i >> 32; }
};

struct mark_last {
  std::size_t last;
  TANDEM_FN std::size_t operator()(std::size_t i, tandem::inout<int> x) const {
    if (i == last) ++x[0];
    return 1;
  }
};

// These two run as kernels, and only the first can fail.
struct fail_slowly {
  static constexpr bool heavy = true;
  TANDEM_FN void operator()(std::size_t, bool fails, tandem::inout<int>) const {
    for (int i = 0; i < 100 && TANDEM_DEVICE_PASS; ++i) tandem::detail::gpu::machine::pause();
    if (fails) tandem::fail("this kernel");
  }
};

struct read_in_kernel {
  static constexpr bool heavy = true;
  TANDEM_FN int operator()(std::size_t i, bool fails, tandem::in<int> x) const {
    if (fails && i == 7) tandem::fail("this sum");
    return x[0];
  }
};

struct add_one_in_kernel : test::add_one {
  static constexpr bool heavy = true;
};

}  // namespace

TEST_CASE("a failing iteration fails its grid and that grid's dependants, and nothing else") {
  tandem::runtime rt(test::on_device());
  for (const std::size_t n : {std::size_t{1}, std::size_t{40}, test::scaled(20'000), test::scaled(2'000'000)}) {
    for (int form = 0; form < 3; ++form) {
      CAPTURE(n);
      CAPTURE(form);
      auto spoiled = rt.alloc<int>(1), spared = rt.alloc<int>(n);
      rt.for_each(on_gpu, n, test::add_one{}, spared);
      const std::size_t teams = n / 100 + 1;
      if (form == 0) rt.for_each(on_gpu, n, fail_at{n / 2}, spoiled);
      if (form == 1) rt.reduce(on_gpu, n, 0, std::plus<>{}, fail_at{n - 1}, spoiled);
      if (form == 2) rt.for_each(on_gpu, teams, fail_in_team{teams / 2}, spoiled);
      const auto dependant = rt.for_each(on_gpu, 1, test::add_one{}, spoiled);
      rt.for_each(on_gpu, n, test::add_one{}, spared);
      rt.for_each(on_gpu, n, test::add_one{}, spared).get();

      CHECK(test::message_of([&] { dependant.get(); }) == "this iteration");

      CHECK(spoiled[0] == 0);
      CHECK(std::count(spared.begin(), spared.end(), 3) == static_cast<std::ptrdiff_t>(n));
    }
  }
}

// Once they have run a few times, the waiting thread launches them and takes the sum itself.
TEST_CASE("kernels that end in an awaited sum give the right value or error in every step") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(1);
  const int n = static_cast<int>(test::scaled(8000));  // several chunks, so that the sum reports in memory
  int expected = 0;
  for (int step = 1; step <= 300; ++step) {
    CAPTURE(step);
    const bool loop_fails = step % 37 == 0, sum_fails = step % 41 == 0;
    for (int i = 0; i < step % 6; ++i, ++expected) rt.for_each(on_gpu, 1, add_one_in_kernel{}, x);
    if (loop_fails || step % 2 == 0) rt.for_each(on_gpu, 1, fail_slowly{}, loop_fails, x);
    const auto sum = rt.reduce(on_gpu, n, 0, std::plus<>{}, read_in_kernel{}, sum_fails, x);
    if (loop_fails || sum_fails) {
      CHECK(test::message_of([&] { sum.get(); }) == (loop_fails ? "this kernel" : "this sum"));
      continue;
    }
    while (step % 7 == 0 && !sum.done()) std::this_thread::yield();
    CHECK(sum.get() == n * expected);
    CHECK(x[0] == expected);
  }
}

// On a GPU all of them may have started by the time that one fails.
TEST_CASE("no kernel of a chain runs after one that has failed, however far behind it") {
  tandem::runtime rt(test::on_device());
  constexpr int before = 3, after = 6;
  auto x = rt.alloc<int>(1);
  const auto chain = [&](auto& target, auto fails) {
    for (int i = 0; i < before; ++i) target.for_each(on_gpu, 1, add_one_in_kernel{}, x);
    target.for_each(on_gpu, 1, fail_slowly{}, fails, x);
    for (int i = 0; i < after; ++i) target.for_each(on_gpu, 1, add_one_in_kernel{}, x);
  };
  const tandem::graph graph = rt.record([&](tandem::recorder& r) { chain(r, r.parameter<bool>()); });
  for (std::size_t round = 0; round < test::scaled(200) + 8; ++round) {
    const bool fails = round % 8 >= 6;
    x[0] = 0;
    if (round % 2 == 0) {
      chain(rt, fails);
    } else {
      rt.replay(graph, fails);
    }
    REQUIRE(test::message_of([&] { rt.wait(); }) == (fails ? "this kernel" : "nothing was thrown"));
    REQUIRE(x[0] == (fails ? before : before + after));
  }
}

TEST_CASE("a kernel of one narrow team ends when a whole warp of it fails") {
  tandem::runtime rt(test::on_device());
  CHECK(test::message_of([&] { rt.submit(on_gpu, fail_in_first_warp{}).get(); }) == "a warp");
}

TEST_CASE("cancelling ends a loop of SIZE_MAX iterations" * doctest::skip(test::launches_block())) {
  tandem::runtime rt(test::on_device());
  for (int form = 0; form < 3; ++form) {
    CAPTURE(form);
    auto started = rt.alloc<tandem::detail::gpu::word>(1);
    const tandem::group endless;
    const announce body{started.data()};
    if (form == 0) rt.for_each(on_gpu.within(endless), SIZE_MAX, body);
    if (form == 1) rt.reduce(on_gpu.within(endless), SIZE_MAX, 0, std::plus<>{}, body);
    if (form == 2) rt.for_each(on_gpu.within(endless), tandem::ordered(SIZE_MAX / 2, no_predecessor{}), body);
    while (std::atomic_ref(started[0]).load() == 0) std::this_thread::yield();
    endless.cancel();
    CHECK_THROWS_AS(endless.wait(), tandem::cancelled);

    auto x = rt.alloc<int>(test::scaled(1'000'000));
    rt.for_each(on_gpu, x.size(), test::add_one{}, x).get();
    CHECK(std::count(x.begin(), x.end(), 1) == static_cast<std::ptrdiff_t>(x.size()));
  }
}

TEST_CASE("a loop may have more than 2^32 iterations" * doctest::skip(test::scaled(1000) < 1000)) {
  tandem::runtime rt(test::on_device());
  constexpr std::size_t n = (std::size_t{1} << 32) + 12'345;
  auto x = rt.alloc<int>(1);
  rt.for_each(on_gpu, n, mark_last{n - 1}, x).get();
  CHECK(x[0] == 1);
  CHECK(rt.reduce(on_gpu, n, std::size_t{0}, std::plus<>{}, high_half{}).get() == 12'345);
  if (test::device() == "cuda") CHECK(rt.reduce(on_gpu, n, std::size_t{0}, std::plus<>{}, mark_last{0}, x).get() == n);
}
