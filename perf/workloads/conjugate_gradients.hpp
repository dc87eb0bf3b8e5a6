// The cg and many_solves rows: the bodies of the solve example, on systems in device memory.
#pragma once

#include "harness/sampling.hpp"
#include "solve/iteration.hpp"
#include "workloads/linear_systems.hpp"

#include <limits>

namespace bench {

// Starts from x = 0.
struct start_solve {
  TANDEM_FN solve::products operator()(std::size_t i, tandem::in<double> inverse_diagonal, tandem::in<double> b,
                                       tandem::out<double> x, tandem::out<double> r, tandem::out<double> p) const {
    const double residual = b[i], z = residual * inverse_diagonal[i];
    x[i] = 0;
    r[i] = residual;
    p[i] = z;
    return {residual * z, residual * residual};
  }
};

// One system in device memory, and the bodies bound to it.
struct system_views {
  TANDEM_FN std::size_t rows() const { return x.size(); }

  TANDEM_FN solve::products start(std::size_t i) const { return start_solve{}(i, inverse_diagonal, b, x, r, p); }
  TANDEM_FN double multiply(std::size_t i) const { return solve::multiply{}(i, starts, columns, values, p, q); }
  TANDEM_FN solve::products advance(std::size_t i, solve::products before, double pq) const {
    return solve::advance{}(i, before, pq, inverse_diagonal, p, q, x, r);
  }
  TANDEM_FN void turn(std::size_t i, solve::products before, solve::products after) const {
    solve::turn{}(i, before, after, inverse_diagonal, r, p);
  }

  // The whole solve, on one team or thread block.
  template <class Team>
  TANDEM_FN void solve_on(Team& team) const {
    const auto sum = [&](auto zero, auto term) { return team.reduce(rows(), zero, solve::add{}, term); };
    solve::status own{};
    solve::products before = sum(solve::products{}, [&](std::size_t i) { return start(i); });
    for (bool again = true; again;) {
      const double pq = sum(0.0, [&](std::size_t i) { return multiply(i); });
      const solve::products after = sum(solve::products{}, [&](std::size_t i) { return advance(i, before, pq); });
      team.for_each(rows(), [&](std::size_t i) { turn(i, before, after); });
      before = after;
      again = solve::goes_on{}(asked, pq, after, {&own, 1});
    }
    team.once([&] { state[0] = own; });
  }

  solve::stretch asked;
  tandem::in<std::size_t> starts;
  tandem::in<std::uint32_t> columns;
  tandem::in<double> values, inverse_diagonal, b;
  tandem::inout<double> x, r, p, q;
  tandem::inout<solve::status> state;
};

// Systems in mirrored arrays (small_gpu_tasks.hpp), with the vectors that solving them takes.
template <template <class> class Array>
class device_systems {
 public:
  template <class Owner>
  device_systems(Owner& owner, const linear_systems& all)
      : all_(&all),
        starts_(owner, all.starts),
        columns_(owner, all.columns),
        values_(owner, all.values),
        inverse_diagonal_(owner, all.inverse_diagonal),
        b_(owner, all.b),
        x_(owner, all.b.size()),
        r_(owner, all.b.size()),
        p_(owner, all.b.size()),
        q_(owner, all.b.size()),
        states_(owner, all.parts.size()) {
    for (const linear_systems::part& each : all.parts) {
      const auto own = [&](Array<double>& pool) {
        return tandem::inout<double>(pool.data() + each.first_row, each.rows);
      };
      views_.push_back({{true, linear_systems::most_iterations, each.goal},
                        {starts_.data() + each.first_row, each.rows + 1},
                        {columns_.data(), all.columns.size()},
                        {values_.data(), all.values.size()},
                        own(inverse_diagonal_),
                        own(b_),
                        own(x_),
                        own(r_),
                        own(p_),
                        own(q_),
                        {states_.data() + views_.size(), 1}});
    }
  }

  const std::vector<system_views>& views() const { return views_; }

  // The seconds that `solve_all()` takes to solve every system and wait.
  double time(const std::function<void()>& solve_all) {
    std::ranges::fill(x_.host(), std::numeric_limits<double>::quiet_NaN());
    std::ranges::fill(states_.host(), solve::status{});
    x_.upload();
    states_.upload();
    const double seconds = seconds_of(solve_all);
    const std::span<const double> x = x_.download();
    const std::span<const solve::status> states = states_.download();
    for (std::size_t k = 0; k < states.size(); ++k) all_->check(all_->parts[k], x, states[k].iterations);
    return seconds;
  }

 private:
  const linear_systems* all_;
  Array<std::size_t> starts_;
  Array<std::uint32_t> columns_;
  Array<double> values_, inverse_diagonal_, b_, x_, r_, p_, q_;
  Array<solve::status> states_;
  std::vector<system_views> views_;
};

// In these two, `run()` returns the seconds of one solve of all the systems.

// The time is divided by the serial solver's iterations, so that a solver gains nothing from running past the goal.
inline figure time_per_iteration(const setting& given, const linear_systems& one, const std::function<double()>& run) {
  const linear_systems::part& system = one.parts.front();
  const auto iterations = static_cast<double>(system.iterations);
  return sample(given, [&] { return run() * micro / iterations; }, {.least = 7})
      .median(std::to_string(system.rows) + " rows");
}

inline figures time_many_solves(const setting& given, const std::function<double()>& run) {
  return {sample(given, [&] { return run() * milli; }).median()};
}

}  // namespace bench
