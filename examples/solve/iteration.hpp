// Conjugate gradients with a Jacobi preconditioner, as one graph. The names are the textbook's: r is the residual
// b - A x, z is r divided by A's diagonal, p is the direction of search, and q is A p.
#pragma once

#include "common/placement.hpp"
#include "solve/matrix.hpp"

namespace solve {

using tandem::in, tandem::inout, tandem::out, tandem::variable;

struct products {
  double rz, rr;

  TANDEM_FN products operator+(products other) const { return {rz + other.rz, rr + other.rr}; }
};

// Unlike std::plus of two structs, this lets a GPU add the terms in the order that suits its memory.
struct add {
  static constexpr bool commutative = true;

  template <class T>
  TANDEM_FN T operator()(T left, T right) const {
    return left + right;
  }
};

// What the host reads after a replay.
struct status {
  std::size_t iterations;
  double pq;       // positive, if A is positive definite
  double rr;       // of the r that the iterations update, which drifts from b - A x
  double true_rr;  // of b - A x
};

// The arguments of a replay.
struct stretch {
  bool restarts;  // from b - A x, forgetting the direction of search
  std::size_t last_iteration;
  double goal;  // for rr
};

// q = A p, and the terms of p . q.
struct multiply {
  TANDEM_FN double operator()(std::size_t i, in<std::size_t> starts, in<std::uint32_t> columns, in<double> values,
                              in<double> p, out<double> q) const {
    double sum = 0;
    for (std::size_t k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * p[columns[k]];
    q[i] = sum;
    return sum * p[i];
  }
};

// Here and in `miss`, q is A x.
struct begin_stretch {
  TANDEM_FN products operator()(std::size_t i, stretch asked, in<double> inverse_diagonal, in<double> b, in<double> q,
                                inout<double> r, inout<double> p) const {
    if (asked.restarts) {
      r[i] = b[i] - q[i];
      p[i] = r[i] * inverse_diagonal[i];
    }
    return {r[i] * r[i] * inverse_diagonal[i], r[i] * r[i]};
  }
};

struct miss {
  TANDEM_FN double operator()(std::size_t i, in<double> b, in<double> q) const { return (b[i] - q[i]) * (b[i] - q[i]); }
};

struct advance {
  TANDEM_FN products operator()(std::size_t i, products before, double pq, in<double> inverse_diagonal, in<double> p,
                                in<double> q, inout<double> x, inout<double> r) const {
    const double alpha = before.rz / pq, left = r[i] - alpha * q[i], square = left * left;
    x[i] += alpha * p[i];
    r[i] = left;
    return {square * inverse_diagonal[i], square};
  }
};

struct turn {
  TANDEM_FN void operator()(std::size_t i, products before, products after, in<double> inverse_diagonal, in<double> r,
                            inout<double> p) const {
    p[i] = r[i] * inverse_diagonal[i] + after.rz / before.rz * p[i];
  }
};

struct goes_on {
  TANDEM_FN bool operator()(stretch asked, double pq, products after, inout<status> state) const {
    state[0] = {state[0].iterations + 1, pq, after.rr, 0};
    return pq > 0 && after.rr > asked.goal && state[0].iterations < asked.last_iteration;
  }
};

struct report {
  TANDEM_FN void operator()(double true_rr, inout<status> state) const { state[0].true_rr = true_rr; }
};

// A x = b, and the vectors that solving it takes.
struct linear_system {
  linear_system(tandem::runtime& rt, const matrix& a, tandem::memory kind)
      : starts(example::buffer_of(rt, a.starts, kind)),
        columns(example::buffer_of(rt, a.columns, kind)),
        values(example::buffer_of(rt, a.values, kind)),
        inverse_diagonal(example::buffer_of(rt, a.inverse_diagonal, kind)),
        state(rt.alloc<status>(1, kind)) {
    for (tandem::buffer<double>* each : {&b, &x, &r, &p, &q}) *each = rt.alloc<double>(a.rows(), kind);
  }

  // A replay takes a `stretch`. It needs A x in q if it restarts, and always leaves that there.
  template <class Policy>
  void record(tandem::recorder& g, const Policy& where) {
    const std::size_t n = x.size();
    const auto sum = [&](const char* name, auto zero, auto term, auto&&... arguments) {
      return g.reduce(where.named(name), n, zero, add{}, term, arguments...);
    };
    const variable<stretch> asked = g.parameter<stretch>();
    const variable<products> before = sum("begin", products{}, begin_stretch{}, asked, inverse_diagonal, b, q, r, p);
    g.repeat_while([&] {
      const variable<double> pq = sum("multiply", 0.0, multiply{}, starts, columns, values, p, q);
      const variable<products> after = sum("advance", products{}, advance{}, before, pq, inverse_diagonal, p, q, x, r);
      g.for_each(where.named("turn"), n, turn{}, before, after, inverse_diagonal, r, p);
      g.assign(where, before, after);
      return g.submit(where, goes_on{}, asked, pq, after, state);
    });
    sum("multiply", 0.0, multiply{}, starts, columns, values, x, q);
    g.submit(where, report{}, sum("miss", 0.0, miss{}, b, q), state);
  }

  tandem::buffer<std::size_t> starts;
  tandem::buffer<std::uint32_t> columns;
  tandem::buffer<double> values, inverse_diagonal, b, x, r, p, q;
  tandem::buffer<status> state;
};

}  // namespace solve
