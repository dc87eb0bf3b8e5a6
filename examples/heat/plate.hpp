// Heat spreading through a plate whose rim stays cold. Each rank has a strip of its rows, and above and below them a
// halo: a copy of its neighbour's nearest row.
#pragma once

#include <tandem/mpi.hpp>
#include <tandem/tandem.hpp>

#include <algorithm>
#include <bit>

namespace heat {

// `old` has one more row than `next` on either side.
struct diffuse {
  TANDEM_FN void operator()(tandem::team& team, std::size_t width, tandem::in<float> old,
                            tandem::out<float> next) const {
    for (std::size_t start = 0; start < next.size(); start += width) {
      const float* const above = old.data() + start + 1;
      const float *const here = above + width, *const below = here + width;
      float* const result = next.data() + start + 1;
      // Only powers of two multiply, so every processor rounds alike whether or not it fuses the operations.
      team.for_each(width - 2, [&](std::size_t x) {
        result[x] = 0.125F * (((above[x] + below[x]) + ((here - 1)[x] + here[x + 1])) + 4 * here[x]);
      });
    }
  }
};

inline float first_temperature(std::size_t row, std::size_t column) {
  return static_cast<float>(1 + (row * 31 + column * 17) % 100);
}

// Sums of these are exact in any order, and change if any two cells are swapped.
inline std::uint64_t fingerprint(std::size_t cell, float temperature) {
  return (2 * cell + 1) * std::bit_cast<std::uint32_t>(temperature);
}

class plate {
 public:
  plate(tandem::mpi::runtime& rt, std::size_t rows, std::size_t columns, tandem::memory kind)
      : rt_(rt),
        width_(columns + 2),
        first_(rows * rt.rank() / rt.ranks()),
        rows_(rows * (rt.rank() + 1) / rt.ranks() - first_),
        old_(rt.alloc<float>((rows_ + 2) * width_, kind)),
        next_(rt.alloc<float>((rows_ + 2) * width_, kind)) {
    for (std::size_t row = 0; row < rows_; ++row) {
      for (std::size_t x = 0; x < columns; ++x) old_[(row + 1) * width_ + x + 1] = first_temperature(first_ + row, x);
    }
  }

  void exchange_halos() {
    if (const int above = rt_.rank() - 1; above >= 0) {
      rt_.receive(rows(old_, 0, 1), above);
      rt_.send(rows(old_, 1, 1), above);
    }
    if (const int below = rt_.rank() + 1; below < rt_.ranks()) {
      rt_.receive(rows(old_, rows_ + 1, 1), below);
      rt_.send(rows(old_, rows_, 1), below);
    }
  }

  // Only the two outer rows read a halo, so the views let all others go ahead while the halos travel.
  template <class Policy>
  void advance(const Policy& where) {
    const auto submit = [&](const Policy& how, std::size_t row, std::size_t count) {
      rt_.submit(how, diffuse{}, width_, rows(old_, row - 1, count + 2), rows(next_, row, count));
    };
    const Policy urgently = where.priority(tandem::priority::high);
    submit(urgently, 1, 1);
    if (rows_ > 1) submit(urgently, rows_, 1);
    const std::size_t band = std::max<std::size_t>(1, cells_in_band / width_);
    for (std::size_t row = 2; row < rows_; row += band) submit(where, row, std::min(band, rows_ - row));
    std::swap(old_, next_);
  }

  // Of the whole plate. Every rank calls this.
  std::uint64_t checksum() {
    const auto of_cell = [start = first_ * width_](std::size_t i, tandem::in<float> cells) {
      return fingerprint(start + i, cells[i]);
    };
    std::uint64_t sum =
        rt_.reduce(rows_ * width_, std::uint64_t{0}, std::plus<>{}, of_cell, rows(old_, 1, rows_)).get();
    rt_.all_reduce(std::span(&sum, 1)).get();
    return sum;
  }

 private:
  static constexpr std::size_t cells_in_band = std::size_t{1} << 17;

  tandem::slice<float> rows(tandem::buffer<float>& of, std::size_t first, std::size_t count) const {
    return of.slice(first * width_, count * width_);
  }

  tandem::mpi::runtime& rt_;
  std::size_t width_, first_, rows_;
  tandem::buffer<float> old_, next_;
};

}  // namespace heat
