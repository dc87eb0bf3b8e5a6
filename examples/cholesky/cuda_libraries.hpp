// A handle of each of NVIDIA's libraries, bound to one stream. Matrices are n x n, and failures are thrown.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <memory>

namespace cholesky {

class cublas {
 public:
  explicit cublas(cudaStream_t);

  void trsm(int n, const double* l, double* a) const;                   // A = A inverse(L')
  void syrk(int n, const double* a, double* c) const;                   // C -= A A'
  void gemm(int n, const double* a, const double* b, double* c) const;  // C -= A B'

 private:
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> handle_{nullptr, &cublasDestroy};
};

class cusolver {
 public:
  explicit cusolver(cudaStream_t);

  void potrf(int n, double* a, int* flaw);

 private:
  std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> handle_{nullptr, &cusolverDnDestroy};
  std::unique_ptr<void, decltype(&cudaFree)> workspace_{nullptr, &cudaFree};
  int workspace_size_ = 0;
};

}  // namespace cholesky
