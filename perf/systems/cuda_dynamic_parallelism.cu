// fib with kernels that launch kernels. To spare launches, both children of a call are threads of one kernel.
#include "systems/cuda.hpp"
#include "workloads/spawning.hpp"

namespace bench {
namespace {

using number = unsigned long long;

__global__ void add_pair(const number* pair, number* result) { *result = pair[0] + pair[1]; }

// Thread i computes fib(first - i). A launch that fails leaves a wrong result.
__global__ void fib_kernel(unsigned first, number* results, number* pairs, unsigned* pairs_used) {
  const unsigned n = first - threadIdx.x;
  number* const result = results + threadIdx.x;
  if (n < 2) {
    *result = n;
    return;
  }
  number* const pair = pairs + 2 * atomicAdd(pairs_used, 1);
  fib_kernel<<<1, 2, 0, cudaStreamFireAndForget>>>(n - 1, pair, pairs, pairs_used);
  add_pair<<<1, 1, 0, cudaStreamTailLaunch>>>(pair, result);
}

figures nested_launches(const setting& given) {
  const cuda::stream queue;
  const unsigned n = small_fib(given);
  cuda::check(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, calls_of_fib(n)), "cudaDeviceSetLimit");
  const cuda::array<number> result(queue, 1);
  const cuda::array<number> pairs(queue, calls_of_fib(n));
  const cuda::array<unsigned> pairs_used(queue, 1);
  return {rate_of_fib(given, n, [&](std::uint64_t& value) {
    pairs.upload();
    pairs_used.upload();
    return seconds_of([&] {
      fib_kernel<<<1, 1, 0, queue>>>(n, result.data(), pairs.data(), pairs_used.data());
      cuda::check_launch();
      value = result.download()[0];
    });
  })};
}

const enrolment rows("cuda-cdp", {{"gpu_fib", nested_launches}});

}  // namespace
}  // namespace bench
