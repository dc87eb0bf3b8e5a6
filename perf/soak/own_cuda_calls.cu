#include "soak/soak.hpp"
#include "systems/cuda.hpp"

namespace soak {
namespace {

__global__ void store(unsigned* to, unsigned value) { *to = value; }

}  // namespace

void make_own_cuda_calls() {
  using bench::cuda::check;
  static unsigned calls = 0;
  unsigned* on_device = nullptr;
  unsigned found = 0;
  check(cudaMalloc(&on_device, sizeof found), "cudaMalloc");
  store<<<1, 1>>>(on_device, ++calls);
  bench::cuda::check_launch();
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  check(cudaMemcpy(&found, on_device, sizeof found, cudaMemcpyDeviceToHost), "cudaMemcpy");
  check(cudaFree(on_device), "cudaFree");
  bench::expect(found == calls, "the application's own kernel did not run");
}

}  // namespace soak
