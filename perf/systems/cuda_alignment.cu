// The alignment in CUDA, with a block of one warp for each tile: a kernel for each diagonal, or one kernel with flags.
#include "systems/cuda_spinning.hpp"
#include "workloads/alignment.hpp"

namespace bench {
namespace {

static_assert(align::strips_in_tile == cuda::warp_lanes);

// What align::sweep_together asks of a warp.
struct plain_warp {
  __device__ unsigned size() const { return cuda::warp_lanes; }
  __device__ unsigned lane() const { return threadIdx.x % cuda::warp_lanes; }
  __device__ void sync() const { __syncwarp(); }
  __device__ int shuffle(int value, unsigned from) const {
    return __shfl_sync(cuda::all_lanes, value, static_cast<int>(from));
  }

  template <class Body>
  __device__ void for_each(unsigned n, Body body) const {
    for (unsigned i = lane(); i < n; i += cuda::warp_lanes) body(i);
    sync();
  }
};

__device__ void sweep_tile(align::strip* strips, align::column* columns, unsigned down, unsigned across) {
  __shared__ align::column near[align::tile_width];
  align::sweep_together(plain_warp{}, strips + down * align::strips_in_tile, columns + across * align::tile_width,
                        near);
}

__global__ void tile_diagonal_kernel(align::strip* strips, align::column* columns, unsigned diagonal, unsigned top) {
  cuda::follow_last_kernel();
  sweep_tile(strips, columns, top + blockIdx.x, diagonal - top - blockIdx.x);
}

// How many tiles of one row are over. It has a cache line to itself.
struct alignas(128) row_progress {
  unsigned tiles;
};

// A ticket is for a row of tiles. The table is square, and there is a block a row.
__global__ void tile_row_kernel(align::strip* strips, align::column* columns, row_progress* done, unsigned* tickets) {
  const unsigned down = cuda::draw_ticket(tickets, gridDim.x);
  cuda::spin_deadline deadline;
  for (unsigned across = 0; across < gridDim.x; ++across) {
    // Pairs with the release below. The vote tells the compiler that the lanes leave together.
    while (__any_sync(cuda::all_lanes, down != 0 && cuda::load_acquire(&done[down - 1].tiles) <= across))
      deadline.poll();
    sweep_tile(strips, columns, down, across);
    if (threadIdx.x == 0) cuda::store_release(&done[down].tiles, across + 1);
  }
}

template <cuda::launch Kind>
figures tiles_by_diagonals(const setting& given) {
  const cuda::stream queue;
  const cuda::launcher launch(queue, Kind);
  const alignment table(given);
  cuda::array<align::strip> strips(queue, table.before.strips);
  cuda::array<align::column> columns(queue, table.before.columns);
  const auto enqueue = [&] {
    const unsigned last = table.tiles - 1;
    for (unsigned diagonal = 0; diagonal <= 2 * last; ++diagonal) {
      const unsigned bottom = std::min(diagonal, last), top = diagonal - bottom;
      launch(tile_diagonal_kernel, bottom - top + 1, cuda::warp_lanes, strips.data(), columns.data(), diagonal, top);
    }
  };
  const cuda::graph graph(queue, cuda::capture(queue, enqueue));
  return table.time(given, strips, columns, [&] { graph.replay_and_wait(); });
}

figures tiles_with_flags(const setting& given) {
  const cuda::stream queue;
  const alignment table(given);
  cuda::array<align::strip> strips(queue, table.before.strips);
  cuda::array<align::column> columns(queue, table.before.columns);
  const cuda::array<row_progress> done(queue, table.tiles);
  const cuda::array<unsigned> tickets(queue, 1);
  return table.time(given, strips, columns, [&] {
    cuda::check(cudaMemsetAsync(done.data(), 0, table.tiles * sizeof(row_progress), queue), "cudaMemsetAsync");
    tile_row_kernel<<<table.tiles, cuda::warp_lanes, 0, queue>>>(strips.data(), columns.data(), done.data(),
                                                                 tickets.data());
    cuda::check_launch();
    queue.wait();
  });
}

const enrolment tiles_in_graphs("cuda-graphs",
                                {{"align", tiles_by_diagonals<cuda::launch::plain>, "a kernel a diagonal"},
                                 {"align", tiles_by_diagonals<cuda::launch::dependent>,
                                  "a kernel a diagonal, dependent launch"}});

const enrolment tiles_in_one_kernel("cuda-kernel", {{"align", tiles_with_flags, "flags"}});

}  // namespace
}  // namespace bench
