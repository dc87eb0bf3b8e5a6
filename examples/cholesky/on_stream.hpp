// The four tasks in a CUDA stream, with cuBLAS and cuSOLVER.
#pragma once

#include "cholesky/cuda_libraries.hpp"

#include <tandem/native.hpp>
#include <tandem/view.hpp>

namespace cholesky::on_stream {

struct potrf {
  void operator()(tandem::cuda_stream stream, int n, tandem::inout<double> a, tandem::out<int> flaw) const {
    stream.local<cusolver>().potrf(n, a.data(), flaw.data());
  }
};

struct trsm {
  void operator()(tandem::cuda_stream stream, int n, tandem::in<double> l, tandem::inout<double> a) const {
    stream.local<cublas>().trsm(n, l.data(), a.data());
  }
};

struct syrk {
  void operator()(tandem::cuda_stream stream, int n, tandem::in<double> a, tandem::inout<double> c) const {
    stream.local<cublas>().syrk(n, a.data(), c.data());
  }
};

struct gemm {
  void operator()(tandem::cuda_stream stream, int n, tandem::in<double> a, tandem::in<double> b,
                  tandem::inout<double> c) const {
    stream.local<cublas>().gemm(n, a.data(), b.data(), c.data());
  }
};

}  // namespace cholesky::on_stream
