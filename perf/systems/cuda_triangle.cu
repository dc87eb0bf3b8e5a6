// Forward substitution in CUDA, with a thread for each row: a kernel for each level, or one kernel that spins on x.
#include "systems/cuda_spinning.hpp"
#include "workloads/triangle.hpp"

namespace bench {
namespace {

constexpr unsigned triangle_threads = 128;

struct triangle_arrays {
  explicit triangle_arrays(const device_triangle<cuda::array>& l)
      : starts(l.starts.data()), columns(l.columns.data()), values(l.values.data()), b(l.b.data()), x(l.x.data()) {}

  const std::uint32_t *starts, *columns;
  const double *values, *b;
  double* x;
};

struct row_with_columns : loaded_row {
  __device__ row_with_columns(const triangle_arrays& l, unsigned row) : loaded_row(l.starts, l.values, l.b, row) {
#pragma unroll
    for (unsigned k = 0; k < most_entries; ++k) columns[k] = k < count ? l.columns[first + k] : 0;
  }

  unsigned columns[most_entries];
};

__global__ void triangle_level_kernel(triangle_arrays l, unsigned first, unsigned end) {
  cuda::let_next_kernel_start();
  const unsigned i = first + blockIdx.x * triangle_threads + threadIdx.x;
  if (i >= end) return;
  const row_with_columns row(l, i);
  cuda::await_last_kernel();
  double known[most_entries];
#pragma unroll
  for (unsigned k = 0; k < most_entries; ++k) known[k] = k < row.count ? l.x[row.columns[k]] : 0;
  l.x[i] = row.solve(known);
}

// An x is NaN until it is known, so it is its own flag and needs no ordering. A ticket is for 32 rows. Those may need
// each other, so a lane polls once in each round of its warp, and never spins by itself.
__global__ void triangle_spin_kernel(triangle_arrays l, unsigned rows, unsigned* tickets) {
  const unsigned groups = (rows + cuda::warp_lanes - 1) / cuda::warp_lanes;
  const unsigned warps = gridDim.x * triangle_threads / cuda::warp_lanes;
  cuda::spin_deadline deadline;
  for (;;) {
    const unsigned group = cuda::draw_ticket(tickets, groups + warps);  // each warp's last is past the end
    if (group >= groups) return;
    const unsigned i = group * cuda::warp_lanes + threadIdx.x % cuda::warp_lanes;
    const row_with_columns row(l, min(i, rows - 1));
    double known[most_entries];
#pragma unroll
    for (unsigned k = 0; k < most_entries; ++k) known[k] = k < row.count ? NAN : 0;

    for (bool waits = i < rows; __any_sync(cuda::all_lanes, waits); deadline.poll()) {
      if (!waits) continue;
#pragma unroll
      for (unsigned k = 0; k < most_entries; ++k) {
        if (isnan(known[k])) known[k] = cuda::load_relaxed(l.x + row.columns[k]);
      }
      waits = false;
#pragma unroll
      for (const double each : known) waits |= isnan(each);
      if (!waits) cuda::store_relaxed(l.x + i, row.solve(known));
    }
  }
}

template <cuda::launch Kind>
figures triangle_by_levels(const setting& given) {
  const cuda::stream queue;
  const cuda::launcher launch(queue, Kind);
  device_triangle<cuda::array> l(queue, given);
  const auto enqueue = [&] {
    for (std::size_t level = 0; level + 1 < l.host.level_starts.size(); ++level) {
      const unsigned first = l.host.level_starts[level], end = l.host.level_starts[level + 1];
      launch(triangle_level_kernel, cuda::blocks_for(end - first, triangle_threads), triangle_threads,
             triangle_arrays(l), first, end);
    }
  };
  const cuda::graph graph(queue, cuda::capture(queue, enqueue));
  return l.time(given, [&] { graph.replay_and_wait(); });
}

// A block on each multiprocessor holds some 40 levels, which is far enough ahead to hide the loading of the rows.
figures triangle_by_spinning(const setting& given) {
  const cuda::stream queue;
  device_triangle<cuda::array> l(queue, given);
  const cuda::array<unsigned> tickets(queue, 1);
  const auto rows = static_cast<unsigned>(l.host.rows());
  const unsigned blocks = cuda::attribute(cudaDevAttrMultiProcessorCount);
  const auto enqueue = [&] {
    cuda::check(cudaMemsetAsync(l.x.data(), 0xff, rows * sizeof(double), queue), "cudaMemsetAsync");  // NaNs
    triangle_spin_kernel<<<blocks, triangle_threads, 0, queue>>>(triangle_arrays(l), rows, tickets.data());
    cuda::check_launch();
  };
  const cuda::graph graph(queue, cuda::capture(queue, enqueue));
  return l.time(given, [&] { graph.replay_and_wait(); });
}

const enrolment triangle_in_graphs("cuda-graphs",
                                   {{"trisolve", triangle_by_levels<cuda::launch::plain>, "a kernel a level"},
                                    {"trisolve", triangle_by_levels<cuda::launch::dependent>,
                                     "a kernel a level, dependent launch"}});

const enrolment triangle_in_one_kernel("cuda-kernel", {{"trisolve", triangle_by_spinning, "spinning"}});

}  // namespace
}  // namespace bench
