// Random programs over overlapping views must do what their serial run does, failures included.
#include "support/support.hpp"

#include <algorithm>
#include <random>
#include <set>
#include <vector>

namespace {

using cell = std::uint32_t;
constexpr std::size_t cells = 96;

struct run {
  std::size_t offset, count;
};

// What one task does, as plain code that the serial model shares. Everything about ordering is the model's own.
struct formula {
  cell salt;
  bool fails;

  TANDEM_FN cell digest(tandem::in<cell> from) const {
    cell total = salt;
    for (const cell each : from) total = total * 31 + each;
    return total;
  }
  TANDEM_FN static cell blend(cell digest, cell before, std::size_t i) {
    return (digest ^ before) * 2654435761U + static_cast<cell>(i);
  }
};

struct overwrite : formula {
  TANDEM_FN void operator()(tandem::in<cell> from, tandem::out<cell> to) const {
    if (fails) return tandem::fail("planned");
    const cell input = digest(from);
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = blend(input, 0, i);
  }
};

struct update : formula {
  TANDEM_FN void operator()(tandem::team& team, tandem::in<cell> from, tandem::inout<cell> to) const {
    if (fails) return tandem::fail("planned");
    const cell input = digest(from);
    team.sync();
    team.for_each(to.size(), [&](std::size_t i) { to[i] = blend(input, to[i], i); });
  }
};

struct update_each : formula {
  TANDEM_FN void operator()(std::size_t i, tandem::inout<cell> to) const {
    if (fails) return tandem::fail("planned");
    to[i] = blend(salt, to[i], i);
  }
};

enum class shape : std::uint8_t { overwrite, update, loop, through_child };

struct instruction {
  shape does;
  formula with;
  run from, to;
  unsigned side;
  std::vector<std::size_t> after;
};

std::vector<instruction> random_program(std::mt19937& random, std::size_t length, bool has_device) {
  const auto below = [&](std::size_t n) { return std::uniform_int_distribution<std::size_t>(0, n - 1)(random); };
  const std::size_t widest = 1 + below(24);
  const std::size_t failure_odds = std::array{40U, 200U, 100'000U}[below(3)];
  const bool mostly_device = below(2) == 0;
  const auto random_run = [&] {
    const std::size_t count = 1 + below(below(30) == 0 ? cells : widest);
    return run{below(cells - count + 1), count};
  };
  std::vector<instruction> program(length);
  for (std::size_t i = 0; i < length; ++i) {
    instruction& next = program[i];
    next.does = below(8) == 0 ? static_cast<shape>(2 + below(2)) : static_cast<shape>(below(3) / 2);
    next.with = {static_cast<cell>(random()), below(failure_odds) == 0};
    next.from = next.does == shape::loop ? run{0, 0} : random_run();
    next.to = random_run();
    next.side = static_cast<unsigned>(!has_device ? below(2) : mostly_device && below(10) != 0 ? 2 : below(3));
    while (i != 0 && below(8) == 0) next.after.push_back(below(i));
  }
  return program;
}

// Runs the program in order, and returns which of its tasks do not succeed.
std::vector<bool> run_serially(const std::vector<instruction>& program, std::vector<cell>& memory) {
  std::vector<bool> failed;
  std::vector<bool> spoiled(cells);
  const auto any_spoiled = [&](run range) {
    return std::any_of(spoiled.begin() + long(range.offset), spoiled.begin() + long(range.offset + range.count),
                       [](bool is) { return is; });
  };
  for (const instruction& next : program) {
    const bool keeps = next.does == shape::update || next.does == shape::loop;
    const bool skipped = any_spoiled(next.from) || (keeps && any_spoiled(next.to)) ||
                         std::any_of(next.after.begin(), next.after.end(), [&](std::size_t i) { return failed[i]; });
    failed.push_back(skipped || next.with.fails);
    const cell input = next.with.digest({memory.data() + next.from.offset, next.from.count});
    for (std::size_t i = 0; i < next.to.count; ++i) {
      cell& target = memory[next.to.offset + i];
      if (failed.back()) spoiled[next.to.offset + i] = true;
      if (!failed.back()) target = formula::blend(input, keeps ? target : 0, i);
    }
  }
  return failed;
}

template <class Policy>
tandem::task<void> submit(tandem::runtime& rt, const Policy& policy, const std::vector<tandem::task<void>>& earlier,
                          const instruction& next, tandem::buffer<cell>& memory) {
  const auto from = memory.slice(next.from.offset, next.from.count);
  const auto to = memory.slice(next.to.offset, next.to.count);
  switch (next.does) {
    case shape::overwrite: return rt.submit(policy.after(earlier), overwrite{next.with}, from, to);
    case shape::update: return rt.submit(policy.after(earlier), update{next.with}, from, to);
    case shape::loop: return rt.for_each(policy.after(earlier), to.size(), update_each{next.with}, to);
    case shape::through_child: break;
  }
  const auto parent = [&rt, policy, with = next.with](tandem::in<cell> x, tandem::out<cell> y) {
    rt.submit(policy, overwrite{with}, x, y);
  };
  return rt.submit(tandem::on_cpu.after(earlier), parent, from, to);
}

// Every error is taken at the end of a program, so the next one starts clean on the same memory.
void check_program(tandem::runtime& rt, unsigned seed, tandem::buffer<cell>& memory) {
  CAPTURE(seed);
  std::mt19937 random(seed);
  const std::vector<instruction> program = random_program(random, 150, test::device() != "none");
  std::vector<cell> expected(memory.begin(), memory.end());
  const std::vector<bool> expected_failures = run_serially(program, expected);

  std::vector<tandem::task<void>> tasks;
  for (const instruction& next : program) {
    std::vector<tandem::task<void>> earlier;
    earlier.reserve(next.after.size());
    for (const std::size_t i : next.after) earlier.push_back(tasks[i]);
    tasks.push_back(next.side == 0   ? submit(rt, tandem::on_cpu, earlier, next, memory)
                    : next.side == 1 ? submit(rt, tandem::anywhere, earlier, next, memory)
                                     : submit(rt, tandem::on_gpu, earlier, next, memory));
  }
  std::vector<bool> failures;
  failures.reserve(tasks.size());
  for (const auto& task : tasks) failures.push_back(test::message_of([&] { task.get(); }) == "planned");
  REQUIRE(failures == expected_failures);
  REQUIRE(std::equal(expected.begin(), expected.end(), memory.begin()));
  REQUIRE_NOTHROW(rt.wait());
}

}  // namespace

TEST_CASE("random programs equal their serial run" * doctest::test_suite("random")) {
  const std::size_t programs = test::device() == "none" ? 400 : test::scaled(300);
  unsigned seed = 0;
  test::with_each_pool(
      [&](tandem::runtime& rt) {
        auto memory = rt.alloc<cell>(cells);
        for (std::size_t i = 0; i < programs; ++i) check_program(rt, ++seed, memory);
      },
      test::device());
}
