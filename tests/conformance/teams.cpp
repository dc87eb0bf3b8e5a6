// Team tasks and loops, which must give the same results on a core and on a device.
#include "support/support.hpp"

#include <numeric>
#include <vector>

namespace {

// Composing x -> ax + b is associative but does not commute, so any reordering shows.
struct affine {
  std::uint64_t a, b;
  bool operator==(const affine&) const = default;
};
constexpr affine no_change{1, 0};

struct then {
  TANDEM_FN affine operator()(affine f, affine g) const { return {f.a * g.a, f.b * g.a + g.b}; }
};

struct nth_map {
  TANDEM_FN affine operator()(std::size_t i) const { return {2 * i + 3, i * i + 1}; }
};

affine compose_serially(std::size_t n) {
  affine total = no_change;
  for (std::size_t i = 0; i < n; ++i) total = then{}(total, nth_map{}(i));
  return total;
}

struct compose {
  TANDEM_FN affine operator()(tandem::team& team, std::size_t n) const {
    return team.reduce(n, affine{1, 0}, then{}, nth_map{});
  }
};

struct reverse_and_centre {
  TANDEM_FN void operator()(tandem::team& team, tandem::inout<long> x, tandem::out<long> visits) const {
    const auto copy = team.scratch<long>(x.size());
    const auto tag = team.scratch<char>(1);
    team.for_each(x.size(), [&](std::size_t i) { copy[i] = x[i]; });
    team.once([&] { tag[0] = 1, ++visits[0]; });
    const long total = team.reduce(x.size(), 0L, std::plus<>{}, [&](std::size_t i) { return copy[i]; });
    team.for_each(x.size(), [&](std::size_t i) { x[i] = copy[x.size() - 1 - i] * tag[0] - total; });
  }
};

struct scratch_misalignment {
  struct alignas(128) line {
    char first;
  };

  TANDEM_FN std::uintptr_t operator()(tandem::team& team, std::size_t count) const {
    // A compiler that trusts the type would not look at the address.
    const volatile auto address = reinterpret_cast<std::uintptr_t>(team.scratch<line>(count).data());
    return address % alignof(line);
  }
};

struct use_scratch {
  TANDEM_FN int operator()(tandem::team& team, std::size_t bytes) const {
    const auto all = team.scratch<unsigned char>(bytes);
    team.for_each(bytes, [&](std::size_t i) { all[i] = 1; });
    return team.reduce(bytes, 0, std::plus<>{}, [&](std::size_t i) { return all[i]; });
  }
};

struct add_index {
  TANDEM_FN void operator()(std::size_t i, long scale, tandem::inout<long> x) const {
    x[i] += scale * static_cast<long>(i);
  }
};

template <class Test>
void on_each_side(Test test) {
  tandem::runtime rt(test::on_device());
  test(rt, tandem::on_cpu);
  test(rt, tandem::on_gpu);
  test(rt, tandem::anywhere);
}

}  // namespace

TEST_CASE("a team shares scratch memory, and its barriers order what the members write") {
  on_each_side([](tandem::runtime& rt, const auto& policy) {
    for (const long n : {0, 1, 255, 1000}) {
      auto x = rt.alloc<long>(static_cast<std::size_t>(n));
      auto visits = rt.alloc<long>(1);
      std::iota(x.begin(), x.end(), 0);
      rt.submit(policy, reverse_and_centre{}, x, visits).get();
      std::vector<long> expected(x.size());
      std::iota(expected.rbegin(), expected.rend(), -n * (n - 1) / 2);
      CHECK(std::equal(x.begin(), x.end(), expected.begin()));
      CHECK(visits[0] == 1);
    }
  });
}

TEST_CASE("a team's reduction keeps the order of its operands") {
  on_each_side([](tandem::runtime& rt, const auto& policy) {
    for (const std::size_t n : {0U, 1U, 2U, 17U, 256U, 257U, 3001U}) {
      CHECK((rt.submit(policy, compose{}, n).get() == compose_serially(n)));
    }
  });
}

TEST_CASE("scratch memory works up to its limit and is refused past it") {
  on_each_side([](tandem::runtime& rt, const auto& policy) {
    constexpr std::size_t limit = tandem::team::scratch_limit;
    CHECK(rt.submit(policy, use_scratch{}, limit).get() == limit);
    CHECK(rt.submit(policy, scratch_misalignment{}, 2U).get() == 0);
    CHECK_MENTIONS(test::message_of([&] { rt.submit(policy, use_scratch{}, limit + 1).get(); }), "32768");
  });
}

TEST_CASE("for_each visits every index once") {
  on_each_side([](tandem::runtime& rt, const auto& policy) {
    for (const std::size_t n : {std::size_t{0}, std::size_t{1}, std::size_t{300}, test::scaled(1'000'000)}) {
      auto x = rt.alloc<long>(n);
      rt.for_each(policy, n, add_index{}, 1, x);
      rt.for_each(policy, n, add_index{}, 2, x).get();
      std::size_t right = 0;
      for (std::size_t i = 0; i < n; ++i) right += x[i] == 3 * static_cast<long>(i) ? 1U : 0U;
      CHECK(right == n);
    }
  });
}

TEST_CASE("reduce keeps the order of its operands, however the range is split") {
  on_each_side([](tandem::runtime& rt, const auto& policy) {
    for (const std::size_t n : {std::size_t{0}, std::size_t{1}, std::size_t{777}, test::scaled(2'000'000)}) {
      CHECK((rt.reduce(policy, n, no_change, then{}, nth_map{}).get() == compose_serially(n)));
    }
  });
}

TEST_CASE("a loop's body and its combiner may be lambdas with captures") {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(1000);
  const int offset = 5;
  const int modulus = 1009;
  rt.for_each(
      tandem::on_gpu, x.size(),
      [=] TANDEM_FN(std::size_t i, tandem::out<int> y) { y[i] = static_cast<int>(i) + offset; }, x);
  const auto total = rt.reduce(
      tandem::on_gpu, x.size(), 0, [=] TANDEM_FN(int a, int b) { return (a + b) % modulus; },
      [=] TANDEM_FN(std::size_t i, tandem::in<int> y) { return y[i] - offset; }, x);
  CHECK(total.get() == 499'500 % modulus);
  CHECK(rt.stats().gpu_tasks == 2);
  CHECK(rt.stats().cpu_tasks == 0);
}
