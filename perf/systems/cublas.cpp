// An application's own matrix products, each waited for: alone, and beside a runtime that has used the GPU and is idle.
#include "systems/cuda.hpp"
#include "systems/tandem_gpu.hpp"

#include <cublas_v2.h>

namespace bench {
namespace {

void check(cublasStatus_t result, const char* call) {
  if (result != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string(call) + ": " + cublasGetStatusString(result));
}

// Of a matrix with itself. Its elements are small whole numbers, so the product is exact.
figure time_product(const setting& given, const cuda::stream& queue, cublasHandle_t library, int order) {
  const auto n = static_cast<std::size_t>(order);
  std::vector<float> elements(n * n);
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<float>(i * i % 11) - 5;
  const cuda::array<float> factor(queue, elements);
  const cuda::array<float> product(queue, n * n);

  const auto multiply = [&] {
    const float one = 1;
    const float zero = 0;
    check(cublasSgemm(library, CUBLAS_OP_N, CUBLAS_OP_N, order, order, order, &one, factor.data(), order, factor.data(),
                      order, &zero, product.data(), order),
          "cublasSgemm");
    queue.wait();
  };
  const samples times = sample(given, [&] { return seconds_of(multiply) * micro; }, {.warm_ups = 20, .most = 201});

  const std::span<const float> found = product.download();
  for (std::size_t row = 0; row < n; ++row) {
    float expected = 0;
    for (std::size_t k = 0; k < n; ++k) expected += elements[k * n + row] * elements[k];
    expect(found[row] == expected, "the first column of the product is wrong");
  }
  return times.median("n=" + std::to_string(order));
}

// The small product shows any added latency, and the large one any lost share of the GPU.
figures alone(const setting& given) {
  const cuda::stream queue;
  cublasHandle_t made = nullptr;
  check(cublasCreate(&made), "cublasCreate");
  const cuda::owned<cublasHandle_t, cublasDestroy> library(made);
  check(cublasSetStream(made, queue), "cublasSetStream");
  return {time_product(given, queue, made, 64), time_product(given, queue, made, given.quick ? 128 : 2048)};
}

figures beside_idle_runtime(const setting& given) {
  const auto rt = start_gpu(given);
  return alone(given);
}

const enrolment without("no-runtime", {{"cublas_beside_idle", alone}});
const enrolment with("tandem", {{"cublas_beside_idle", beside_idle_runtime}});

}  // namespace
}  // namespace bench
