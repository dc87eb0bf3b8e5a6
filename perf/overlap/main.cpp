// How much of its halo exchange the heat example hides behind its computing. Run it with mpirun.
#include "heat/plate.hpp"

#include <fmt/format.h>

#include <functional>

namespace {

constexpr int passes = 21;
constexpr std::size_t cells_in_pass = 100'000'000;

struct strip {
  std::size_t rows, columns;  // of each rank
};

// Microseconds a step on the slowest rank: the median of each way's passes, which take turns.
template <std::size_t Ways>
std::array<double, Ways> time_steps(tandem::mpi::runtime& rt, std::size_t steps,
                                    const std::array<std::function<void()>, Ways>& ways) {
  std::array<std::array<double, passes>, Ways> times{};
  for (int pass = 0; pass < passes; ++pass) {
    for (std::size_t way = 0; way < Ways; ++way) {
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      for (std::size_t step = 0; step < steps; ++step) ways[way]();
      rt.wait();
      times[way][pass] = (MPI_Wtime() - start) * 1e6 / static_cast<double>(steps);
    }
  }
  std::array<double, Ways> medians{};
  for (std::size_t way = 0; way < Ways; ++way) {
    rt.all_reduce(times[way], MPI_MAX).get();
    std::ranges::sort(times[way]);
    medians[way] = times[way][passes / 2];
  }
  return medians;
}

void exchange_with_plain_mpi(const tandem::mpi::runtime& rt, std::span<float> four_rows) {
  const int width = static_cast<int>(four_rows.size() / 4);
  std::array<MPI_Request, 4> requests{};
  int count = 0;
  for (const int peer : {rt.rank() - 1, rt.rank() + 1}) {
    if (peer < 0 || peer == rt.ranks()) continue;
    for (const bool sends : {false, true}) {
      float* const row = &four_rows[std::size_t{1} * count * width];
      sends ? MPI_Isend(row, width, MPI_FLOAT, peer, 0, MPI_COMM_WORLD, &requests[count++])
            : MPI_Irecv(row, width, MPI_FLOAT, peer, 0, MPI_COMM_WORLD, &requests[count++]);
    }
  }
  MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
}

void measure(tandem::mpi::runtime& rt, strip each) {
  heat::plate plate(rt, each.rows * rt.ranks(), each.columns, tandem::memory::shared);
  std::vector<float> four_rows(4 * each.columns);
  const auto compute = [&] { plate.advance(tandem::on_cpu); };
  const auto [computing, overlapped, lockstep, in_turn, plain] =
      time_steps<5>(rt, cells_in_pass / (each.rows * each.columns),
                    {compute, [&] { plate.exchange_halos(), compute(); }, [&] { compute(), rt.wait(); },
                     [&] { plate.exchange_halos(), rt.wait(), compute(), rt.wait(); },
                     [&] { exchange_with_plain_mpi(rt, four_rows); }});
  if (rt.rank() != 0) return;
  const double exposed = overlapped - computing, whole = in_turn - lockstep;
  fmt::print("{:>5} x {:<7} {:>9.1f} {:>10.1f} {:>9.1f} {:>9.1f} {:>6.0f}% {:>9.1f}\n", each.rows, each.columns,
             computing, overlapped, whole, exposed, 100 * (1 - exposed / whole), plain);
}

}  // namespace

int main() {
  tandem::mpi::runtime rt({.devices = "none"});
  if (rt.ranks() == 1) {
    fmt::print(stderr, "tandem-overlap needs several ranks: mpirun -n 4 --bind-to none tandem-overlap\n");
    return 1;
  }
  if (rt.rank() == 0) {
    fmt::print("{} ranks of {} threads, microseconds a step\n", rt.ranks(), rt.threads());
    fmt::print("{:<15} {:>9} {:>10} {:>9} {:>9} {:>7} {:>9}\n", "strip", "computing", "overlapped", "exchange",
               "exposed", "hidden", "plain MPI");
  }
  for (const strip each : {strip{1024, 2048}, strip{256, 16384}, strip{64, 131072}}) measure(rt, each);
}
