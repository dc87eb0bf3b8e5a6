// Loops over several dimensions, and arguments of which each iteration gets its own part.
#pragma once

#include <tandem/view2d.hpp>

#include <concepts>

namespace tandem {

// The shape of a loop over two or three dimensions, such as extents{rows, columns}. The last index varies fastest.
template <std::size_t Rank>
struct extents {
  static_assert(Rank == 2 || Rank == 3, "tandem: a loop has one, two or three dimensions; for one, give its length");

  template <std::integral... Size>
    requires(sizeof...(Size) == Rank)
  explicit extents(Size... each) : sizes{static_cast<std::size_t>(each)...} {}

  std::size_t sizes[Rank];
};

template <class... Size>
extents(Size...) -> extents<sizeof...(Size)>;

namespace detail {

struct tile_shape {
  std::size_t rows, columns;
};

// Tile `index` of `total` elements with its halo, cut off at both ends. It is empty past the last tile.
struct tile_span {
  TANDEM_FN tile_span(std::size_t index, std::size_t size, std::size_t halo, std::size_t total) {
    const std::size_t start = index * size;
    if (start >= total) return;
    first = start > halo ? start - halo : 0;
    const std::size_t end = total - start > size ? start + size : total;
    count = (total - end > halo ? end + halo : total) - first;
  }

  std::size_t first = 0, count = 0;
};

template <class View>
struct tiles {
  static constexpr std::size_t rank = view_traits<View>::shape == view_shape::strided ? 2 : 1;

  TANDEM_FN View of(std::size_t index) const {
    const tile_span span(index, shape.columns, halo, whole.size());
    return {whole.data() + span.first, span.count};
  }
  TANDEM_FN View of(std::size_t row, std::size_t column) const {
    const tile_span down(row, shape.rows, halo, whole.rows()), across(column, shape.columns, halo, whole.columns());
    return {whole.data() + down.first * whole.pitch() + across.first, down.count, across.count, whole.pitch()};
  }

  View whole;
  tile_shape shape;
  std::size_t halo;
  bool is_in_device_memory = false;  // once it is packed; only then is it worth prefetching
};

template <class T>
inline constexpr bool is_tiles = false;
template <class View>
inline constexpr bool is_tiles<tiles<View>> = true;

template <class T>
inline constexpr bool is_read_tiles = false;
template <class T>
inline constexpr bool is_read_tiles<tiles<in<T>>> = true;

inline std::size_t checked_tile_size(std::size_t size) {
  if (size == 0) throw error("tandem::tiled needs a tile size above 0");
  return size;
}

}  // namespace detail

// An argument of a loop. Iteration i gets elements [i * size, (i + 1) * size) of the range, and `halo` more on each
// side where the range has them.
template <detail::contiguous Range>
auto tiled(Range&& range, std::size_t size, std::size_t halo = 0) {
  static_assert(detail::borrowed<Range>,
                "tandem: tiled only borrows, and a temporary container would be gone; give it a named one");
  using whole = slice<detail::element_type<Range>>;
  const auto elements = detail::elements_of(range);
  return detail::tiles<whole>{whole(elements.data(), elements.size()), {1, detail::checked_tile_size(size)}, halo};
}

// The same for a loop over two dimensions, whose iteration (r, c) gets a tile of `shape`.
template <class T, detail::access Access>
auto tiled(detail::view2d<T, Access> image, extents<2> shape, std::size_t halo = 0) {
  return detail::tiles<slice2d<T>>{
      detail::watch_access::unwatched(image),
      {detail::checked_tile_size(shape.sizes[0]), detail::checked_tile_size(shape.sizes[1])},
      halo};
}

}  // namespace tandem
