// Conjugate gradients in CUDA: three kernels an iteration, tested in a WHILE node or on the host, or a block a system.
#include "systems/cuda_launcher.hpp"
#include "systems/cuda_while_graph.hpp"
#include "workloads/conjugate_gradients.hpp"

#include <atomic>
#include <future>

namespace bench {
namespace {

using solve::products;

__device__ double warp_total(double value) {
  for (int gap = cuda::warp_lanes / 2; gap != 0; gap /= 2) value += __shfl_xor_sync(cuda::all_lanes, value, gap);
  return value;
}

__device__ products warp_total(products value) { return {warp_total(value.rz), warp_total(value.rr)}; }

// Gives every thread the same sum. A barrier must come between two calls.
template <unsigned Threads, class T>
__device__ T block_total(T value) {
  constexpr unsigned warps = Threads / cuda::warp_lanes;
  __shared__ T of_warps[warps];
  const unsigned lane = threadIdx.x % cuda::warp_lanes;
  value = warp_total(value);
  if (lane == 0) of_warps[threadIdx.x / cuda::warp_lanes] = value;
  __syncthreads();
  return warp_total(lane < warps ? of_warps[lane] : T{});
}

// Kernels of many blocks, for one system.

constexpr unsigned solve_threads = 256, solve_blocks_per_multiprocessor = 8;

// The blocks add to these, so they start at zero. Even and odd iterations swap the two products, which leaves each sum
// a kernel in which no block reads it or adds to it, and one thread clears it.
struct alignas(128) running_sums {
  products by_parity[2];
  double pq;
};

__device__ bool leads_grid() { return blockIdx.x == 0 && threadIdx.x == 0; }

__device__ void add_atomically(double& sum, double part) { atomicAdd(&sum, part); }

__device__ void add_atomically(products& sum, products part) {
  atomicAdd(&sum.rz, part.rz);
  atomicAdd(&sum.rr, part.rr);
}

template <class Body>
__device__ void for_own_rows(const system_views& system, Body body) {
  const auto rows = static_cast<unsigned>(system.rows());
  for (unsigned i = blockIdx.x * solve_threads + threadIdx.x; i < rows; i += gridDim.x * solve_threads) body(i);
}

template <class T, class Term>
__device__ void add_own_rows(const system_views& system, T& sum, Term term) {
  T own{};
  for_own_rows(system, [&](unsigned i) { own = own + term(i); });
  own = block_total<solve_threads>(own);
  if (threadIdx.x == 0) add_atomically(sum, own);
}

__global__ void start_kernel(system_views system, running_sums* sums) {
  add_own_rows(system, sums->by_parity[0], [&](unsigned i) { return system.start(i); });
}

// Its unrolled loop would take more registers than let all the blocks be resident.
__global__ void __maxnreg__(32) multiply_kernel(system_views system, running_sums* sums, unsigned parity) {
  cuda::follow_last_kernel();
  if (leads_grid()) sums->by_parity[1 - parity] = {};
  add_own_rows(system, sums->pq, [&](unsigned i) { return system.multiply(i); });
}

__global__ void advance_kernel(system_views system, running_sums* sums, unsigned parity) {
  cuda::follow_last_kernel();
  const products before = sums->by_parity[parity];
  const double pq = sums->pq;
  add_own_rows(system, sums->by_parity[1 - parity], [&](unsigned i) { return system.advance(i, before, pq); });
}

// Who is told whether the solve goes on.

struct tell_nobody {
  __device__ void operator()(bool) const {}
};

struct tell_graph {
  cudaGraphConditionalHandle condition;
  __device__ void operator()(bool again) const { cudaGraphSetConditional(condition, again ? 1 : 0); }
};

struct tell_host {
  bool* pinned;
  __device__ void operator()(bool again) const { *pinned = again; }
};

template <class Tell>
__global__ void turn_kernel(system_views system, running_sums* sums, unsigned parity, Tell tell) {
  cuda::follow_last_kernel();
  const products before = sums->by_parity[parity], after = sums->by_parity[1 - parity];
  if (leads_grid()) {
    tell(solve::goes_on{}(system.asked, sums->pq, after, system.state));
    sums->pq = 0;
  }
  for_own_rows(system, [&](unsigned i) { system.turn(i, before, after); });
}

// Enqueues the kernels of any of the systems.
class solver {
 public:
  solver(const cuda::stream& queue, const linear_systems& all)
      : systems_(queue, all),
        sums_(queue, all.parts.size()),
        most_blocks_(cuda::attribute(cudaDevAttrMultiProcessorCount) * solve_blocks_per_multiprocessor) {}

  std::size_t size() const { return systems_.views().size(); }

  void start(const cuda::stream& queue, std::size_t k) const {
    start_kernel<<<blocks_of(k), solve_threads, 0, queue>>>(systems_.views()[k], sums_.data() + k);
    cuda::check_launch();
  }

  // So many iterations, of which only the last is tested. A test costs more than a few iterations too many.
  template <unsigned Iterations, class Tell>
  void iterate(const cuda::launcher& launch, std::size_t k, Tell tell) const {
    static_assert(Iterations % 2 == 0, "the next call starts with an even iteration");
    const system_views& system = systems_.views()[k];
    running_sums* const sums = sums_.data() + k;
    const unsigned blocks = blocks_of(k);
    for (unsigned i = 0; i < Iterations; ++i) {
      launch(multiply_kernel, blocks, solve_threads, system, sums, i % 2);
      launch(advance_kernel, blocks, solve_threads, system, sums, i % 2);
      if (i + 1 < Iterations) {
        launch(turn_kernel<tell_nobody>, blocks, solve_threads, system, sums, i % 2, tell_nobody{});
      } else {
        launch(turn_kernel<Tell>, blocks, solve_threads, system, sums, i % 2, tell);
      }
    }
  }

  template <unsigned Iterations>
  cuda::graph_plan plan_loop(const cuda::stream& queue, cuda::launch kind, std::size_t k) const {
    const cuda::launcher launch(queue, kind);
    return cuda::capture_while(
        queue, [&](cudaGraphConditionalHandle condition) { iterate<Iterations>(launch, k, tell_graph{condition}); });
  }

  double time(const std::function<void()>& solve_all) {
    sums_.upload();  // zeros
    return systems_.time(solve_all);
  }

 private:
  unsigned blocks_of(std::size_t k) const {
    return std::min(cuda::blocks_for(systems_.views()[k].rows(), solve_threads), most_blocks_);
  }

  device_systems<cuda::array> systems_;
  cuda::array<running_sums> sums_;
  unsigned most_blocks_;
};

template <unsigned Iterations, cuda::launch Kind = cuda::launch::plain>
figures solve_in_while_node(const setting& given) {
  const cuda::stream queue;
  figures found;
  for (const linear_systems& one : single_systems(given)) {
    solver kernels(queue, one);
    const cuda::graph_plan nodes = kernels.plan_loop<Iterations>(queue, Kind, 0);
    const cuda::executable_graph loop = cuda::instantiate(nodes);
    const auto solve_it = [&] {
      kernels.start(queue, 0);
      queue.launch(loop);
      queue.wait();
    };
    found.push_back(time_per_iteration(given, one, [&] { return kernels.time(solve_it); }));
  }
  return found;
}

// Calls fn(thread, k) for every k below n, on so many threads that take the next k as they come free.
void share_among_threads(unsigned threads, std::size_t n, const std::function<void(unsigned, std::size_t)>& fn) {
  std::atomic<std::size_t> next = 0;
  const auto serve = [&](unsigned thread) {
    for (std::size_t k = next++; k < n; k = next++) fn(thread, k);
  };
  std::vector<std::future<void>> others;
  for (unsigned thread = 1; thread < threads; ++thread) others.push_back(std::async(std::launch::async, serve, thread));
  serve(0);
  for (std::future<void>& each : others) each.get();
}

// A thread has a stream, and solves one system after another in it.
template <unsigned Threads>
figures solves_tested_on_host(const setting& given) {
  const std::vector<cuda::stream> queues(Threads);
  solver kernels(queues.front(), many_systems(given));
  const cuda::pinned_array<bool> goes_on(Threads);
  const auto solve_one = [&](unsigned thread, std::size_t k) {
    const cuda::stream& queue = queues[thread];
    const cuda::launcher launch(queue, cuda::launch::plain);
    bool* const again = goes_on.data() + thread;
    kernels.start(queue, k);
    do {
      kernels.iterate<8>(launch, k, tell_host{again});
      queue.wait();
    } while (*again);
  };
  const auto solve_all = [&] { share_among_threads(std::min(Threads, given.threads), kernels.size(), solve_one); };
  return time_many_solves(given, [&] { return kernels.time(solve_all); });
}

// The threads build the graphs, and launch them into streams of their own. Destroying the graphs is not timed.
template <unsigned Threads, unsigned Iterations>
figures solves_in_while_nodes(const setting& given) {
  constexpr unsigned streams_of_thread = 32 / Threads;  // the GPU has at most 32 hardware queues
  const std::vector<cuda::stream> queues(Threads * streams_of_thread);
  solver kernels(queues.front(), many_systems(given));
  return time_many_solves(given, [&] {
    std::vector<cuda::graph_plan> plans(kernels.size());
    std::vector<cuda::executable_graph> loops(kernels.size());
    std::vector<unsigned> launched(Threads);
    const auto build_and_launch = [&](unsigned thread, std::size_t k) {
      const cuda::stream& queue = queues[thread * streams_of_thread + launched[thread]++ % streams_of_thread];
      plans[k] = kernels.plan_loop<Iterations>(queue, cuda::launch::plain, k);
      loops[k] = cuda::instantiate(plans[k]);
      kernels.start(queue, k);
      queue.launch(loops[k]);
    };
    return kernels.time([&] {
      share_among_threads(std::min(Threads, given.threads), kernels.size(), build_and_launch);
      cuda::check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    });
  });
}

// One kernel, with a block for each system.

// What system_views::solve_on asks of a team.
struct solving_block {
  static constexpr unsigned threads = 1024;

  template <class Body>
  __device__ void for_each(std::size_t n, Body body) const {
    for (unsigned i = threadIdx.x; i < n; i += threads) body(i);
    __syncthreads();
  }

  template <class Body>
  __device__ void once(Body body) const {
    if (threadIdx.x == 0) body();
  }

  template <class T, class Term>
  __device__ T reduce(std::size_t n, T own, solve::add, Term term) const {
    for_each(n, [&](unsigned i) { own = own + term(i); });
    return block_total<threads>(own);
  }
};

__global__ void __launch_bounds__(solving_block::threads) whole_solve_kernel(const system_views* systems) {
  const system_views own = systems[blockIdx.x];
  solving_block block;
  own.solve_on(block);
}

figures solves_in_blocks(const setting& given) {
  const cuda::stream queue;
  device_systems<cuda::array> systems(queue, many_systems(given));
  const cuda::array<system_views> views(queue, systems.views());
  const auto solve_all = [&] {
    whole_solve_kernel<<<static_cast<unsigned>(systems.views().size()), solving_block::threads, 0, queue>>>(
        views.data());
    cuda::check_launch();
    queue.wait();
  };
  return time_many_solves(given, [&] { return systems.time(solve_all); });
}

const enrolment solves_in_cuda_graphs("cuda-graphs",
                                      {{"cg", solve_in_while_node<2>, "2 iterations a test"},
                                       {"cg", solve_in_while_node<8>, "8 iterations a test"},
                                       {"cg", solve_in_while_node<8, cuda::launch::dependent>,
                                        "8 iterations a test, dependent launch"},
                                       {"many_solves", solves_in_while_nodes<1, 2>, "1 thread, 2 iterations a test"},
                                       {"many_solves", solves_in_while_nodes<8, 2>, "8 threads, 2 iterations a test"},
                                       {"many_solves", solves_in_while_nodes<8, 8>, "8 threads, 8 iterations a test"}});

const enrolment solves_in_streams("cuda-streams", {{"many_solves", solves_tested_on_host<4>, "4 threads"},
                                                   {"many_solves", solves_tested_on_host<16>, "16 threads"}});

const enrolment solves_in_one_kernel("cuda-kernel", {{"many_solves", solves_in_blocks, "a block each"}});

}  // namespace
}  // namespace bench
