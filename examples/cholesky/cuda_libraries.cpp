#include "cholesky/cuda_libraries.hpp"

#include <stdexcept>
#include <string>

namespace cholesky {
namespace {

constexpr double one = 1, minus_one = -1;
constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;

// Success is 0 in all three libraries.
void check(int status, const char* call) {
  if (status != 0) throw std::runtime_error(std::string(call) + " failed with status " + std::to_string(status));
}

}  // namespace

cublas::cublas(cudaStream_t stream) {
  cublasHandle_t made = nullptr;
  check(cublasCreate(&made), "cublasCreate");
  handle_.reset(made);
  check(cublasSetStream(made, stream), "cublasSetStream");
}

void cublas::trsm(int n, const double* l, double* a) const {
  check(cublasDtrsm(handle_.get(), CUBLAS_SIDE_RIGHT, lower, CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT, n, n, &one, l, n, a, n),
        "cublasDtrsm");
}

void cublas::syrk(int n, const double* a, double* c) const {
  check(cublasDsyrk(handle_.get(), lower, CUBLAS_OP_N, n, n, &minus_one, a, n, &one, c, n), "cublasDsyrk");
}

void cublas::gemm(int n, const double* a, const double* b, double* c) const {
  check(cublasDgemm(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_T, n, n, n, &minus_one, a, n, b, n, &one, c, n),
        "cublasDgemm");
}

cusolver::cusolver(cudaStream_t stream) {
  cusolverDnHandle_t made = nullptr;
  check(cusolverDnCreate(&made), "cusolverDnCreate");
  handle_.reset(made);
  check(cusolverDnSetStream(made, stream), "cusolverDnSetStream");
}

void cusolver::potrf(int n, double* a, int* flaw) {
  int size = 0;
  check(cusolverDnDpotrf_bufferSize(handle_.get(), lower, n, a, n, &size), "cusolverDnDpotrf_bufferSize");
  if (size > workspace_size_) {
    void* made = nullptr;
    check(cudaMalloc(&made, size * sizeof(double)), "cudaMalloc");
    workspace_.reset(made);
    workspace_size_ = size;
  }
  check(cusolverDnDpotrf(handle_.get(), lower, n, a, n, static_cast<double*>(workspace_.get()), size, flaw),
        "cusolverDnDpotrf");
}

}  // namespace cholesky
