// Ordered loops whose iterations take their predecessors' results as a tandem::earlier.
#include "support/on_workers.hpp"
#include "support/support.hpp"

#include <algorithm>
#include <random>
#include <vector>

using tandem::earlier;

namespace {

// A device marks the results that are yet to come with this in their upper 32 bits.
template <class Word>
constexpr Word looks_unset = Word{0xfff5'9e37} << (8 * sizeof(Word) - 32);

// Depends on the order of the values. One in `rare` results looks like none.
template <class Word, class Values>
TANDEM_FN Word mix(std::size_t i, std::size_t rare, const Values& values) {
  Word mixed = static_cast<Word>(i);
  for (std::size_t k = 0; k < values.size(); ++k) mixed = mixed * 31 + values[k];
  return i % rare == 1 ? looks_unset<Word> : mixed * 2654435761U;
}

struct mix_after_wait {
  TANDEM_FN std::uint32_t operator()(std::size_t i, earlier<std::uint32_t> x, std::size_t rare,
                                     tandem::inout<unsigned> calls) const {
    ++calls[0];
    return mix<std::uint32_t>(i, rare, x);
  }
};

struct mix_in_two_parts {
  TANDEM_FN auto operator()(std::size_t i, const earlier<std::uint64_t>& x, std::size_t rare,
                            tandem::inout<unsigned> calls) const {
    ++calls[0];
    return [=] { return mix<std::uint64_t>(i, rare, x); };
  }
};

// Each iteration names up to `most` among the last `reach`, and now and then none in place of one.
struct random_lists {
  random_lists(tandem::runtime& rt, std::size_t n, std::size_t reach, std::size_t most)
      : offsets(rt.alloc<unsigned>(n + 1)), indices(rt.alloc<int>(most * n + 1)) {
    std::minstd_rand random(static_cast<unsigned>(n + reach));
    unsigned end = 0;
    for (std::size_t i = 1; i < n; ++i) {
      for (std::size_t count = random() % (most + 1); count-- != 0;)
        indices[end++] = random() % 9 == 0 ? -1 : static_cast<int>(i - 1 - random() % std::min(i, reach));
      offsets[i + 1] = end;
    }
  }

  template <class Word>
  std::vector<Word> mixed_serially(std::size_t rare) const {
    std::vector<Word> results, values;
    for (std::size_t i = 0; i + 1 < offsets.size(); ++i, values.clear()) {
      for (unsigned k = offsets[i]; k < offsets[i + 1]; ++k)
        values.push_back(indices[k] < 0 ? 0 : results[static_cast<std::size_t>(indices[k])]);
      results.push_back(mix<Word>(i, rare, values));
    }
    return results;
  }

  tandem::buffer<unsigned> offsets;
  tandem::buffer<int> indices;
};

struct lists_shape {
  std::size_t n, reach, most, rare = 1000;
  tandem::memory kind = tandem::memory::cached;
};

template <class Word, class Policy, class Body>
void check_lists(tandem::runtime& rt, const Policy& policy, Body body, lists_shape shape) {
  CAPTURE(shape.n);
  CAPTURE(shape.reach);
  const random_lists lists(rt, shape.n, shape.reach, shape.most);
  const std::vector<Word> expected = lists.mixed_serially<Word>(shape.rare);
  auto x = rt.alloc<Word>(shape.n, shape.kind);
  auto calls = rt.alloc<unsigned>(shape.n, shape.kind);
  const auto submit_to = [&](auto& target) {
    target.for_each(policy, tandem::ordered(lists.offsets, lists.indices), body, x, shape.rare,
                    tandem::tiled(calls, 1));
  };
  const auto check = [&] {
    rt.wait();
    CHECK(std::ranges::equal(x, expected));
    std::ranges::fill(x, 7);
  };
  submit_to(rt);
  check();
  rt.replay(rt.record(submit_to));
  check();
  rt.replay(rt.record([&](tandem::recorder& r) {
    submit_to(r);
    test::keep_on_workers(r);
  }));
  check();
  CHECK(static_cast<std::size_t>(std::ranges::count(calls, 3U)) == shape.n);
}

struct steps_back {
  TANDEM_FN std::size_t operator()(std::size_t i, std::size_t wrong) const { return i == wrong ? i : i - 1; }
};

struct count_on {
  TANDEM_FN auto operator()(std::size_t i, earlier<float> x, std::size_t early, std::size_t late) const {
    const float more = i == early ? x[0] : 1;
    return [=] {
      if (i == late) tandem::fail("a bad index");
      return x[0] + more;
    };
  }
};

struct announce {
  tandem::detail::gpu::word* started;

  TANDEM_FN int operator()(std::size_t, earlier<int>, tandem::in<int>) const {
    tandem::detail::gpu::machine::store_host(*started, 1);
    for (int i = 0; i < (TANDEM_DEVICE_PASS ? 1000 : 1); ++i) tandem::detail::gpu::machine::pause();
    return 1;
  }
};

struct no_predecessor {
  TANDEM_FN int operator()(std::size_t) const { return -1; }
};

constexpr std::size_t never = ~std::size_t{0};

}  // namespace

TEST_CASE("an iteration runs once, and gets the results of those that it names, however many and wherever they are") {
  test::on_each_side([](tandem::runtime& rt, const auto& policy) {
    const std::size_t many = test::scaled(20'000);
    for (const lists_shape& shape : {lists_shape{0, 1, 3},
                                     {1, 1, 3},
                                     {67, 2, 3, 1000, tandem::memory::shared},
                                     {many / 20, 70, 30},
                                     {many, many, 9}}) {
      check_lists<std::uint32_t>(rt, policy, mix_after_wait{}, shape);
      check_lists<std::uint64_t>(rt, policy, mix_in_two_parts{}, shape);
    }
  });
}

TEST_CASE("a result may have any bits") {
  tandem::runtime rt(test::on_device());
  const lists_shape shape{test::scaled(400) + 10, 40, 12, 3};
  check_lists<std::uint32_t>(rt, tandem::on_gpu, mix_after_wait{}, shape);
  check_lists<std::uint64_t>(rt, tandem::on_gpu, mix_in_two_parts{}, shape);
}

TEST_CASE("naming a later iteration, failing, reading a result too soon or lacking room for one is an error") {
  test::on_each_side([](tandem::runtime& rt, const auto& policy) {
    const std::size_t n = test::scaled(1000) + 10, bad = n / 2;
    auto x = rt.alloc<float>(n);
    const auto run = [&](std::size_t length, std::size_t wrong, std::size_t early, std::size_t late) {
      return test::message_of(
          [&] { rt.for_each(policy, tandem::ordered(length, steps_back{}, wrong), count_on{}, x, early, late).get(); });
    };
    CHECK_MENTIONS(run(n, bad, never, never), "names itself or a later one");
    CHECK_MENTIONS(run(n, never, bad, never), "may read its tandem::earlier only in that");
    CHECK(run(n, never, never, bad) == "a bad index");
    CHECK_MENTIONS(run(n + 1, never, never, never), "give it one for each result");
    CHECK(run(n, never, never, never) == "nothing was thrown");
    CHECK(x[n - 1] == static_cast<float>(n));
  });
}

TEST_CASE("results that another argument views are refused") {
  test::on_each_side([](tandem::runtime& rt, const auto& policy) {
    auto x = rt.alloc<int>(9);
    const auto submit_to = [&](auto& target) {
      target.for_each(policy, tandem::ordered(5, no_predecessor{}), announce{}, x.slice(0, 5), x.slice(4, 5));
    };
    CHECK_MENTIONS(test::message_of([&] { submit_to(rt); }), "overlap another of its arguments");
    CHECK_MENTIONS(test::message_of([&] { rt.replay(rt.record(submit_to)); }), "overlap another of its arguments");
  });
}

TEST_CASE("cancelling ends a long loop early, although no iteration waits" * doctest::skip(test::launches_block())) {
  tandem::runtime rt(test::on_device());
  auto x = rt.alloc<int>(test::device() == "cuda" ? 20'000'000 : 1'000'000), unused = rt.alloc<int>(1);
  auto started = rt.alloc<tandem::detail::gpu::word>(1);
  const tandem::group doomed;
  rt.for_each(tandem::on_gpu.within(doomed), tandem::ordered(x.size(), no_predecessor{}), announce{started.data()}, x,
              unused);
  while (std::atomic_ref(started[0]).load() == 0) std::this_thread::yield();
  doomed.cancel();
  CHECK_THROWS_AS(doomed.wait(), tandem::cancelled);
  CHECK(x[x.size() - 1] != 1);
}
