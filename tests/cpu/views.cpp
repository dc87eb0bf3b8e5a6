// Which tasks on tiles and columns wait for each other, and what a soa stores.
#include "support/support.hpp"

#include <array>
#include <bitset>
#include <complex>
#include <random>
#include <vector>

using tandem::as_2d;
using tandem::soa;

namespace {

// Whether a reader of `read` depends on a writer of `written`. A failure shows that without a race: it skips exactly
// the readers of the bytes that were to be written.
template <class Writer, class Reader>
bool depends(tandem::runtime& rt, auto&& written, auto&& read) {
  const auto writer = rt.submit([](Writer) { tandem::fail("spoilt"); }, written);
  const auto reader = rt.submit([](Reader) {}, read);
  const bool skipped = test::message_of([&] { reader.get(); }) != "nothing was thrown";
  CHECK_THROWS(writer.get());
  return skipped;
}

struct point {
  float x, y;
  int id;
};

struct span_of_time {
  short from, to;
  bool operator==(const span_of_time&) const = default;
};

struct motley {
  bool flag;
  std::complex<double> amplitude;
  std::array<char, 3> code;
  span_of_time when;
  unsigned small;
  const motley* next = nullptr;
  bool operator==(const motley&) const = default;
};

}  // namespace

TEST_CASE("tiles conflict with tiles and plain views exactly where their bytes overlap") {
  constexpr std::size_t cells = 64;
  using bytes = std::bitset<cells>;
  tandem::runtime rt(test::on_cores(2));
  std::vector<char> memory(cells);
  std::mt19937 random(1);
  const auto below = [&](std::size_t limit) { return random() % limit; };
  const auto any_tile = [&](bytes& covered) {
    const std::size_t first = below(16), rows = below(5), columns = below(5), pitch = columns + below(8);
    for (std::size_t i = 0; i < rows * columns; ++i) covered.set(first + i / columns * pitch + i % columns);
    return as_2d(std::span(memory).subspan(first), rows, columns, pitch);
  };
  for (int round = 0; round < 200; ++round) {
    CAPTURE(round);
    bytes one, other;
    const auto tile = any_tile(one), other_tile = any_tile(other);
    const std::size_t at = below(cells / 2);
    const bool meets_run = one[at] || one[at + 1];
    const auto run = std::span(memory).subspan(at, 2);
    CHECK(depends<tandem::out2d<char>, tandem::in2d<char>>(rt, tile, other_tile) == (one & other).any());
    CHECK(depends<tandem::out2d<char>, tandem::in<char>>(rt, tile, run) == meets_run);
    CHECK(depends<tandem::out<char>, tandem::in2d<char>>(rt, run, tile) == meets_run);
  }
}

TEST_CASE("a task on one tile or column runs, and can be waited for, while its neighbour is held up") {
  tandem::runtime rt(test::on_cores(2));
  test::gate hold;
  std::vector<int> cells(12);
  const auto left = as_2d(cells, 3, 4).tile(0, 0, 3, 2), right = as_2d(cells, 3, 4).tile(0, 2, 3, 2);
  soa<point> points(rt, 10);

  rt.submit([&](tandem::out2d<int>, tandem::out<float>, tandem::out<soa<point>>) { hold.pass(); }, left,
            points.slice(0, 5).column(&point::x), points.slice(5, 5));
  rt.submit([](tandem::out<int> last_row) { last_row[1] = 7; }, right.row(2));
  rt.submit([](tandem::out<float> y) { y[4] = 2; }, points.slice(0, 5).column(&point::y));
  rt.wait(right);
  rt.wait(points.slice(0, 5).column(&point::y));
  CHECK(cells[11] == 7);
  CHECK(points[4].y == 2);

  rt.submit([](tandem::out<int> id) { id[9] = 3; }, points.column(&point::id));
  hold.open();
  rt.wait(points);
  CHECK(points[9].id == 3);
  rt.wait();
}

TEST_CASE("rows of a soa conflict with each of their columns, and with no other rows") {
  using rows_out = tandem::out<soa<point>>;
  using rows_in = tandem::in<soa<point>>;
  tandem::runtime rt(test::on_cores(2));
  soa<point> points(rt, 100);
  CHECK(depends<tandem::out<int>, rows_in>(rt, points.column(&point::id), points));
  CHECK(depends<rows_out, tandem::in<float>>(rt, points.slice(99, 1), points.column(&point::y)));
  CHECK(depends<rows_out, rows_in>(rt, points.slice(0, 51), points.slice(50, 50)));
  CHECK_FALSE(depends<rows_out, rows_in>(rt, points.slice(0, 50), points.slice(50, 50)));
  CHECK_FALSE(depends<tandem::out<float>, tandem::in<float>>(rt, points.column(&point::x), points.column(&point::y)));
}

TEST_CASE("a soa keeps each member in an aligned column, and converts back to what it was given") {
  tandem::runtime rt(test::on_cores(2));
  for (const std::size_t count : {0, 1, 64, 65, 12'000}) {
    CAPTURE(count);
    std::vector<motley> given(count), back(count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto n = static_cast<short>(i);
      given[i] = {i % 3 == 0, {1.0 * n, -2.0 * n}, {'a', static_cast<char>(n), 'c'}, {n, 9}, n & 31U, &back[i]};
    }
    soa<motley> all(rt, count);
    tandem::to_columns(rt, given, all);
    tandem::to_structs(rt, all, back).get();
    CHECK(back == given);

    const auto when = std::as_const(all).column(&motley::when);
    CHECK(reinterpret_cast<std::uintptr_t>(when.data()) % 64 == 0);
    CHECK(std::equal(when.begin(), when.end(), given.begin(), given.end(),
                     [](span_of_time stored, const motley& each) { return stored == each.when; }));
  }
}

TEST_CASE("a soa starts zeroed, is left empty by a move, and lasts for the tasks that view it") {
  tandem::runtime rt(test::on_cores(1));
  test::gate hold;
  soa<point> first(rt, 3);
  first.set(1, {1, 2, 3});
  soa<point> second = std::move(first);
  CHECK(first.empty());  // NOLINT(bugprone-use-after-move)
  const auto ids = rt.submit([&](tandem::in<soa<point>> all) { return hold.pass(), all[0].id + all[1].id; }, second);
  second = soa<point>(rt, 3);
  soa<point> other(rt, 3);
  hold.open();
  CHECK(ids.get() == 3);
}

TEST_CASE("shapes that do not fit their memory are refused") {
  constexpr std::size_t huge = ~std::size_t{0};
  tandem::runtime rt(test::on_cores(1));
  std::vector<int> cells(13);
  const auto grid = as_2d(cells, 3, 3, 5);  // the last row needs no padding
  CHECK(&grid(2, 2) == &cells.back());
  CHECK(grid.tile(3, 3, 0, 0).empty());
  CHECK_MENTIONS(test::message_of([&] { as_2d(cells, 3, 4, 5); }), "too short");
  CHECK_MENTIONS(test::message_of([&] { as_2d(cells, huge / 2 + 2, 2); }), "too short");
  CHECK_MENTIONS(test::message_of([&] { as_2d(cells, 2, 3, 2); }), "pitch below");
  CHECK_MENTIONS(test::message_of([&] { grid.tile(0, 1, 1, 3); }), "past the edge");
  CHECK_MENTIONS(test::message_of([&] { grid.tile(1, 0, huge, 1); }), "past the edge");
  CHECK_MENTIONS(test::message_of([&] { grid.row(3); }), "past the last row");

  soa<point> points(rt, 4);
  std::vector<point> structs(5);
  CHECK_MENTIONS(test::message_of([&] { points.slice(2, 3); }), "past the end");
  CHECK_MENTIONS(test::message_of([&] { tandem::to_columns(rt, structs, points); }), "5 rows to put into 4");
  CHECK_MENTIONS(test::message_of([&] { soa<point>(rt, huge); }), "cannot allocate");
}
