// The fib and queens rows. `join(a, b)` runs both callables, perhaps in parallel; `enter(fn)` runs fn in the pool.
#pragma once

#include "harness/sampling.hpp"

#include <cstdint>
#include <utility>

namespace bench {

struct call_directly {
  void operator()(const auto& fn) const { fn(); }
};

// With fewer threads the small problems take long enough, and the large ones too long.
inline bool is_wide(const setting& given) { return given.threads >= 8; }

template <class Join>
std::uint64_t fibonacci(const Join& join, unsigned n) {
  if (n < 2) return n;
  std::uint64_t left = 0;
  std::uint64_t right = 0;
  join([&] { left = fibonacci(join, n - 1); }, [&] { right = fibonacci(join, n - 2); });
  return left + right;
}

constexpr std::uint64_t serial_fibonacci(unsigned n) {
  std::uint64_t current = 0;
  for (std::uint64_t next = 1; n > 0; --n) current = std::exchange(next, current + next);
  return current;
}

template <class Join, class Enter = call_directly>
figures time_fib(const setting& given, const Join& join, const Enter& enter = {}) {
  const auto n = static_cast<unsigned>(given.size(is_wide(given) ? 34 : 30, 18));
  const std::size_t joins = serial_fibonacci(n + 1) - 1;
  const auto run = [&] {
    std::uint64_t result = 0;
    const double seconds = seconds_each(joins, [&] { enter([&] { result = fibonacci(join, n); }); });
    expect(result == serial_fibonacci(n), "the Fibonacci number is wrong");
    return seconds * nano;
  };
  return {sample(given, run).median("n=" + std::to_string(n))};
}

// Each member is a set of columns in the row that is to get the next queen.
struct board {
  std::uint32_t unused;
  std::uint32_t attacked_from_left = 0;
  std::uint32_t attacked_from_right = 0;

  std::uint32_t safe() const { return unused & ~(attacked_from_left | attacked_from_right); }
  board with_queen(std::uint32_t column) const {
    return {unused & ~column, (attacked_from_left | column) << 1U, (attacked_from_right | column) >> 1U};
  }
};

// Counts the solutions that have the next queen in one of `choices`.
template <class Join>
std::uint64_t count_queens(const Join& join, board position, std::uint32_t choices) {
  if (choices == 0) return position.unused == 0 ? 1 : 0;
  const std::uint32_t others = choices & (choices - 1);
  const board next = position.with_queen(choices ^ others);
  if (others == 0) return count_queens(join, next, next.safe());
  std::uint64_t here = 0;
  std::uint64_t elsewhere = 0;
  join([&] { here = count_queens(join, next, next.safe()); },
       [&] { elsewhere = count_queens(join, position, others); });
  return here + elsewhere;
}

template <class Join, class Enter = call_directly>
figures time_queens(const setting& given, const Join& join, const Enter& enter = {}) {
  struct problem {
    unsigned n;
    std::uint64_t solutions;  // OEIS A000170
  };
  const problem full = is_wide(given) ? problem{14, 365'596} : problem{12, 14'200};
  const problem chosen = given.quick ? problem{8, 92} : full;
  const board empty{(1U << chosen.n) - 1};
  const auto run = [&] {
    std::uint64_t found = 0;
    const double seconds = seconds_of([&] { enter([&] { found = count_queens(join, empty, empty.safe()); }); });
    expect(found == chosen.solutions, "the number of solutions is wrong");
    return seconds * milli;
  };
  return {sample(given, run).median("n=" + std::to_string(chosen.n))};
}

}  // namespace bench
