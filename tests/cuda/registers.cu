// The loops of conjugate gradients, for counting their kernels' registers. With over 32, a multiprocessor holds six
// blocks of one and not eight, and a million rows take 5% longer.
#include <tandem/tandem.hpp>

using tandem::in;
using tandem::inout;

struct multiply {
  TANDEM_FN double operator()(std::size_t row, in<int> starts, in<int> columns, in<double> values, in<double> p,
                              inout<double> q) const {
    double sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; ++at) sum += values[at] * p[columns[at]];
    q[row] = sum;
    return sum * p[row];
  }
};

struct advance {
  TANDEM_FN double operator()(std::size_t row, double step, in<double> p, in<double> q, inout<double> x,
                              inout<double> r) const {
    x[row] += step * p[row];
    r[row] -= step * q[row];
    return r[row] * r[row];
  }
};

void submit_both(tandem::runtime& rt, tandem::slice<int> indices, tandem::slice<double> x) {
  rt.reduce(tandem::on_gpu, x.size(), 0.0, std::plus<>{}, multiply{}, indices, indices, x, x, x);
  rt.reduce(tandem::on_gpu, x.size(), 0.0, std::plus<>{}, advance{}, 1.0, x, x, x, x);
}
