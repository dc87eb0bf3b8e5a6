// The four tasks on a core, with OpenBLAS.
#pragma once

#include <cblas.h>
#include <f77blas.h>
#include <tandem/view.hpp>

namespace cholesky::on_core {

struct potrf {
  void operator()(int n, tandem::inout<double> a, tandem::out<int> flaw) const {
    char lower = 'L';
    dpotrf_(&lower, &n, a.data(), &n, flaw.data());
  }
};

struct trsm {
  void operator()(int n, tandem::in<double> l, tandem::inout<double> a) const {
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, n, n, 1, l.data(), n, a.data(), n);
  }
};

struct syrk {
  void operator()(int n, tandem::in<double> a, tandem::inout<double> c) const {
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, n, n, -1, a.data(), n, 1, c.data(), n);
  }
};

struct gemm {
  void operator()(int n, tandem::in<double> a, tandem::in<double> b, tandem::inout<double> c) const {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, n, n, n, -1, a.data(), n, b.data(), n, 1, c.data(), n);
  }
};

}  // namespace cholesky::on_core
