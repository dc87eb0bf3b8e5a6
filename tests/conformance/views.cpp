// Tiles and columns on the device.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <numeric>
#include <vector>

using tandem::as_2d;
using tandem::on_gpu;
using tandem::soa;

namespace {

constexpr tandem::memory every_memory[] = {tandem::memory::shared, tandem::memory::device, tandem::memory::cached};

struct transpose {
  TANDEM_FN void operator()(tandem::team& team, tandem::in2d<int> from, tandem::out2d<int> to) const {
    team.for_each(from.rows() * from.columns(), [&](std::size_t i) {
      const std::size_t row = i / from.columns(), column = i % from.columns();
      to(column, row) = from(row, column);
    });
  }
};

struct add_to_row {
  TANDEM_FN void operator()(std::size_t row, int amount, tandem::inout2d<int> tile) const {
    for (int& each : tile.row(row)) each += amount;
  }
};

struct sum_corners {
  TANDEM_FN int operator()(tandem::list<tandem::in2d<int>> tiles) const {
    int total = 0;
    for (const tandem::in2d<int> each : tiles) total += each(each.rows() - 1, each.columns() - 1);
    return total;
  }
};

struct cut_too_much {
  TANDEM_FN void operator()(tandem::in<int> x) const { static_cast<void>(as_2d(x, 2, 2).tile(1, 0, 2, 1)); }
};

struct particle {
  char kind;
  double position;
  float speed;
  int hits;
};

struct advance {
  TANDEM_FN void operator()(std::size_t i, tandem::inout<soa<particle>> all) const {
    particle each = all[i];
    each.position += each.speed;
    all.set(i, each);
  }
};

struct total_hits {
  TANDEM_FN int operator()(tandem::team& team, tandem::in<soa<particle>> all) const {
    const tandem::in<int> hits = all.column(&particle::hits);
    return team.reduce(hits.size(), 0, std::plus<>{}, [&](std::size_t i) { return hits[i]; });
  }
};

}  // namespace

TEST_CASE("tiles in any memory are ordered with loops, lists and copies over the same matrix") {
  constexpr std::size_t side = 12, pitch = 15, edge = 4;
  tandem::runtime rt(test::on_device());
  for (const tandem::memory kind : every_memory) {
    std::vector<int> start(side * pitch), result(start.size());
    std::iota(start.begin(), start.end(), 0);
    auto x = rt.alloc<int>(start.size(), kind), y = rt.alloc<int>(start.size(), kind);
    const auto from = as_2d(x, side, side, pitch), to = as_2d(y, side, side, pitch);

    rt.copy(start, x);
    for (std::size_t row = 0; row < side; row += edge) {
      for (std::size_t column = 0; column < side; column += edge) {
        rt.submit(on_gpu, transpose{}, from.tile(row, column, edge, edge), to.tile(column, row, edge, edge));
      }
    }
    rt.for_each(on_gpu, 5, add_to_row{}, 1000, to.tile(2, 3, 5, 6));
    const std::vector tiles{to.tile(0, 0, 1, 2), to.tile(1, 1, 2, 3)};
    const auto corners = rt.submit(on_gpu, sum_corners{}, tiles);
    rt.copy(y, result).get();

    std::vector<int> expected(start.size());
    for (std::size_t row = 0; row < side; ++row) {
      for (std::size_t column = 0; column < side; ++column) {
        const bool raised = row >= 2 && row < 7 && column >= 3 && column < 9;
        expected[row * pitch + column] = start[column * pitch + row] + (raised ? 1000 : 0);
      }
    }
    CHECK(result == expected);
    CHECK(corners.get() == expected[1] + expected[2 * pitch + 3]);
  }
}

TEST_CASE("recorded tasks keep their tiles") {
  tandem::runtime rt(test::on_device());
  auto cells = rt.alloc<int>(8);
  std::iota(cells.begin(), cells.end(), 0);
  const auto left = as_2d(cells, 2, 4).tile(0, 0, 2, 2), right = as_2d(cells, 2, 4).tile(0, 2, 2, 2);
  const tandem::graph step = rt.record([&](tandem::recorder& tasks) {
    tasks.submit(on_gpu, transpose{}, left, right);
    tasks.submit(on_gpu, test::increment{}, left.row(1));
  });
  rt.replay(step);
  rt.replay(step).get();
  CHECK(std::vector<int>(cells.begin(), cells.end()) == std::vector{0, 1, 0, 5, 6, 7, 1, 6});
}

TEST_CASE("a tile past the edge fails its task on the device") {
  tandem::runtime rt(test::on_device());
  auto cells = rt.alloc<int>(4);
  CHECK_MENTIONS(test::message_of([&] { rt.submit(on_gpu, cut_too_much{}, cells).get(); }), "past the edge");
}

TEST_CASE("a soa in any memory is filled, changed by row and by column on the device, and read back") {
  constexpr int count = 150, first_moved = 70;
  tandem::runtime rt(test::on_device());
  for (const tandem::memory kind : every_memory) {
    std::vector<particle> start, result(count);
    start.reserve(count);
    for (int i = 0; i < count; ++i) start.push_back({static_cast<char>(i % 100), 10.0 * i, 0.5F, i});
    soa<particle> all(rt, count, kind);

    tandem::to_columns(rt, start, all);
    rt.for_each(on_gpu, count - first_moved, advance{}, all.slice(first_moved, count - first_moved));
    rt.submit(on_gpu, test::increment{}, all.column(&particle::hits));
    CHECK(rt.submit(on_gpu, total_hits{}, all.slice(1, 3)).get() == 2 + 3 + 4);
    tandem::to_structs(rt, all, result).get();

    int right = 0;
    for (int i = 0; i < count; ++i) {
      const particle& each = result[i];
      right += each.kind == i % 100 && each.position == 10.0 * i + (i >= first_moved ? 0.5 : 0) && each.speed == 0.5F &&
               each.hits == i + 1;
    }
    CHECK(right == count);
  }
}
