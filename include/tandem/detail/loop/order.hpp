// What an ordered loop is given, and the order of the iterations of a wavefront.
#pragma once

#include <tandem/detail/loop/space.hpp>

#include <array>
#include <tuple>

namespace tandem::detail {

// Numbers the cells of a rectangle along its anti-diagonals, each from the top. Cells that can run side by side are
// then neighbours in the order.
struct diagonals {
  struct cell {
    std::size_t row, column;
  };

  TANDEM_FN cell cell_of(std::size_t i) const {
    const std::size_t corner = triangle(shorter() - 1), total = rows * columns;
    std::size_t diagonal = 0;
    if (i < corner) {
      diagonal = side_within(i);
    } else if (i < total - corner) {
      diagonal = shorter() - 1 + (i - corner) / shorter();
    } else {
      diagonal = rows + columns - 2 - side_within(total - 1 - i);
    }
    const std::size_t row = first_row(diagonal) + (i - start(diagonal));
    return {row, diagonal - row};
  }

  // The cells above and to the left, or -1.
  TANDEM_FN std::array<std::ptrdiff_t, 2> operator()(std::size_t i) const {
    const auto [row, column] = cell_of(i);
    if (i == 0) return {-1, -1};
    const auto left = static_cast<std::ptrdiff_t>(start(row + column - 1) + row - first_row(row + column - 1));
    return {row != 0 ? left - 1 : -1, column != 0 ? left : -1};
  }

  TANDEM_FN std::size_t shorter() const { return rows < columns ? rows : columns; }

  std::size_t rows, columns;

 private:
  TANDEM_FN static std::size_t triangle(std::size_t side) {
    return side % 2 == 0 ? side / 2 * (side + 1) : (side + 1) / 2 * side;
  }
  // That of the largest triangle of at most so many cells.
  TANDEM_FN static std::size_t side_within(std::size_t cells) {
    auto side = static_cast<std::size_t>(__builtin_sqrt(2.0 * static_cast<double>(cells)));
    while (triangle(side) > cells) --side;
    return side;
  }

  TANDEM_FN std::size_t first_row(std::size_t diagonal) const {
    return diagonal < columns ? 0 : diagonal - columns + 1;
  }
  TANDEM_FN std::size_t start(std::size_t diagonal) const {
    if (diagonal < shorter()) return triangle(diagonal);
    const std::size_t left = rows + columns - 1 - diagonal;
    if (left < shorter()) return rows * columns - triangle(left);
    return triangle(shorter() - 1) + (diagonal - shorter() + 1) * shorter();
  }
};

// The predecessors of each iteration, as compressed sparse rows.
template <class Offset, class Index>
struct listed_predecessors {
  TANDEM_FN in<Index> operator()(std::size_t i, in<Offset> offsets, in<Index> indices) const {
    const auto first = static_cast<std::size_t>(offsets[i]);
    return indices.slice(first, static_cast<std::size_t>(offsets[i + 1]) - first);
  }
};

// What tandem::ordered returns: predecessors(i, arguments...) names those of iteration i.
template <std::size_t Rank, class Fn, class... Arguments>
struct loop_order {
  static constexpr std::size_t rank = Rank;

  std::size_t size;
  diagonals shape;  // if Rank is 2
  Fn predecessors;
  std::tuple<Arguments...> arguments;
};

template <std::size_t Rank, class Fn, class... Arguments>
auto call_in(const loop_order<Rank, Fn, Arguments...>&) -> call_of<Fn, loop_indices<1>, Arguments...>;

template <class T>
inline constexpr bool is_loop_order = false;
template <std::size_t Rank, class Fn, class... Arguments>
inline constexpr bool is_loop_order<loop_order<Rank, Fn, Arguments...>> = true;

template <std::size_t Rank, class Fn, class... Arguments>
struct space_for<loop_order<Rank, Fn, Arguments...>> : std::type_identity<loop_order<Rank, Fn, Arguments...>> {};

// A loop_order borrows ranges, and copies anything else.
template <class Argument>
auto kept_in_order(Argument&& argument) {
  if constexpr (contiguous<Argument> && borrowed<Argument>) {
    const auto elements = elements_of(argument);
    return slice<element_type<Argument>>(elements.data(), elements.size());
  } else {
    return std::forward<Argument>(argument);
  }
}

// `named` is an index or a range of them.
template <class Named>
TANDEM_FN std::size_t count_named([[maybe_unused]] const Named& named) {
  if constexpr (std::is_integral_v<Named>) {
    return 1;
  } else {
    return named.size();
  }
}

template <class Named>
TANDEM_FN std::ptrdiff_t index_named(const Named& named, [[maybe_unused]] std::size_t k) {
  if constexpr (std::is_integral_v<Named>) {
    return static_cast<std::ptrdiff_t>(named);
  } else {
    return static_cast<std::ptrdiff_t>(named[k]);
  }
}

// Whether iteration i waits for one that it has named.
TANDEM_FN inline bool is_predecessor(std::size_t i, std::ptrdiff_t named) {
  if (named < 0) return false;
  if (static_cast<std::size_t>(named) < i) return true;
  fail("an iteration of an ordered loop names itself or a later one as its predecessor");
  return false;
}

// Asks is_over(j) for the predecessors that `named` holds, until one is not. Returns whether all are.
template <class Named, class IsOver>
TANDEM_FN bool are_over(std::size_t i, const Named& named, IsOver is_over) {
  for (std::size_t k = 0; k < count_named(named); ++k) {
    const std::ptrdiff_t j = index_named(named, k);
    if (is_predecessor(i, j) && !is_over(static_cast<std::size_t>(j))) return false;
  }
  return true;
}

}  // namespace tandem::detail
