// What a task on a core may be, take and return.
#include "cpu/probes.hpp"

#include <array>
#include <functional>
#include <memory>
#include <numeric>
#include <span>

using tandem::in;

namespace {

int sum(in<int> x) { return std::accumulate(x.begin(), x.end(), 0); }

struct copy_counter {
  copy_counter() = default;
  copy_counter(const copy_counter& other) : copies(other.copies + 1) {}
  copy_counter(copy_counter&&) noexcept = default;
  int copies = 0;
};

struct alignas(256) aligned_block {
  std::array<int, 5000> values;
};

bool is_aligned(const aligned_block& block) {
  const volatile auto address = reinterpret_cast<std::uintptr_t>(&block);
  return address % alignof(aligned_block) == 0;
}

struct throws_when_copied {
  throws_when_copied() = default;
  throws_when_copied(const throws_when_copied&) { throw test::mishap("no copy"); }
};

struct fixture {
  tandem::runtime rt{test::on_cores(2)};
};

}  // namespace

TEST_CASE_FIXTURE(fixture, "functions, std::function, and mutable, noexcept and generic lambdas are tasks") {
  const std::vector x{1, 2, 3};
  CHECK(rt.submit(sum, x).get() == 6);
  CHECK(rt.submit(&sum, x).get() == 6);
  CHECK(rt.submit(std::function<int(in<int>)>(sum), x).get() == 6);
  CHECK(rt.submit([calls = 0]() mutable { return ++calls; }).get() == 1);
  CHECK(rt.submit([](int value) noexcept { return value; }, 2).get() == 2);
  CHECK(rt.submit([](auto... none) { return sizeof...(none); }).get() == 0);
}

TEST_CASE_FIXTURE(fixture, "any contiguous range converts to a view") {
  auto buffer = rt.alloc<int>(3);
  std::iota(buffer.begin(), buffer.end(), 1);
  const std::array array{1, 2, 3};
  int built_in[] = {1, 2, 3};
  const std::string text = "abc";
  CHECK(rt.submit(sum, std::as_const(buffer)).get() == 6);
  CHECK(rt.submit(sum, buffer.slice(1, 2)).get() == 5);
  CHECK(rt.submit(sum, array).get() == 6);
  CHECK(rt.submit(sum, built_in).get() == 6);
  CHECK(rt.submit(sum, std::span(array).first<2>()).get() == 3);
  CHECK(rt.submit(sum, std::cref(array)).get() == 6);
  CHECK(rt.submit([](const in<char>& letters) { return letters.back(); }, text).get() == 'c');
}

TEST_CASE_FIXTURE(fixture, "callables, arguments and results may be move-only") {
  auto made = rt.submit(
      [owned = std::make_unique<int>(1)](std::unique_ptr<int> given) { return *given += *owned, std::move(given); },
      std::make_unique<int>(2));
  auto passed_on = rt.submit([](std::unique_ptr<int>&& given) { return std::move(given); }, std::move(made));
  CHECK(*passed_on.get() == 3);
  const std::unique_ptr<int> taken = std::move(passed_on).get();
  CHECK(*taken == 3);
  CHECK(rt.submit([] { return std::vector<std::unique_ptr<int>>(4); }).get().size() == 4);
  CHECK(rt.submit([&] { return rt.alloc<int>(5); }).get().size() == 5);
}

TEST_CASE_FIXTURE(fixture, "an argument is copied when the task is submitted") {
  test::hold held;
  std::string text = "before";
  const auto seen = rt.submit(held.policy(), [](const std::string& value) { return value; }, text);
  text = "after";
  held.release();
  CHECK(seen.get() == "before");
}

TEST_CASE_FIXTURE(fixture, "an lvalue argument is copied once, and an rvalue never") {
  const auto pass_on = [](copy_counter value) { return value; };
  const copy_counter named;
  CHECK(rt.submit(pass_on, named).get().copies == 1);
  CHECK(rt.submit(pass_on, copy_counter{}).get().copies == 0);
  CHECK(rt.submit(pass_on, rt.submit(pass_on, copy_counter{})).get().copies == 0);
}

TEST_CASE_FIXTURE(fixture, "std::ref passes the object itself") {
  int value = 1;
  rt.submit([](int& same) { same = 2; }, std::ref(value)).get();
  CHECK(value == 2);
}

TEST_CASE_FIXTURE(fixture, "get() gives a reference on an lvalue and a value on an rvalue") {
  auto first = rt.submit([] { return std::string(100, 'x'); });
  static_assert(std::is_same_v<decltype(first.get()), const std::string&>);
  static_assert(std::is_same_v<decltype(std::move(first).get()), std::string>);
  const auto second = first;
  CHECK(&first.get() == &second.get());
  CHECK(std::move(first).get().size() == 100);
  CHECK(second.get().size() == 100);
}

TEST_CASE_FIXTURE(fixture, "a task<R> argument arrives as its value, whole for every consumer") {
  test::hold held;
  const auto text = rt.submit(held.policy(), [] { return std::string(100, 'x'); });
  const auto extend = [](std::string own) { return own.append("y").size(); };
  const auto add = [](std::size_t a, std::size_t b) { return a + b; };
  const auto total = rt.submit(add, rt.submit(extend, text), rt.submit(extend, text));
  held.release();
  CHECK(total.get() == 202);
  CHECK(text.get().size() == 100);
}

TEST_CASE_FIXTURE(fixture, "large and over-aligned arguments and results keep their alignment") {
  aligned_block block{};
  block.values.back() = 9;
  const auto same = rt.submit([](const aligned_block& given) { return given; }, block);
  CHECK(rt.submit(is_aligned, block).get());
  CHECK(is_aligned(same.get()));
  CHECK(same.get().values.back() == 9);
  CHECK(is_aligned(rt.alloc<aligned_block>(2)[1]));
}

TEST_CASE_FIXTURE(fixture, "an argument that throws while it is copied submits nothing") {
  const throws_when_copied awkward;
  CHECK_THROWS_AS(rt.submit([](const throws_when_copied&) {}, awkward), test::mishap);
  CHECK_NOTHROW(rt.wait());
  CHECK(rt.stats().cpu_tasks == 0);
}

TEST_CASE("get() on a handle that refers to no task throws") {
  const tandem::task<int> none;
  CHECK_MENTIONS(test::message_of([&] { none.get(); }), "no task");
}

TEST_CASE_FIXTURE(fixture, "a team task runs on a core, with scratch memory and a reduction") {
  const auto sum_of_squares = [](tandem::team& team, std::size_t n) {
    const auto squares = team.scratch<std::size_t>(n);
    team.for_each(n, [&](std::size_t i) { squares[i] = i * i; });
    return team.reduce(n, std::size_t{0}, std::plus<>{}, [&](std::size_t i) { return squares[i]; });
  };
  CHECK(rt.submit(sum_of_squares, std::size_t{100}).get() == 328350);
}
