#include "systems/tandem_gpu.hpp"
#include "workloads/conjugate_gradients.hpp"

namespace bench {

struct solve_in_team {
  static constexpr std::size_t scratch_size = 0;
  solve::stretch asked;

  TANDEM_FN void operator()(tandem::team& team, tandem::in<std::size_t> starts, tandem::in<std::uint32_t> columns,
                            tandem::in<double> values, tandem::in<double> inverse_diagonal, tandem::in<double> b,
                            tandem::inout<double> x, tandem::inout<double> r, tandem::inout<double> p,
                            tandem::inout<double> q, tandem::inout<solve::status> state) const {
    system_views{asked, starts, columns, values, inverse_diagonal, b, x, r, p, q, state}.solve_on(team);
  }
};

// An iteration solves one system, and reaches it through a table as the peer's kernel does.
struct solve_in_wide_team {
  static constexpr unsigned team_size = 1024;
  static constexpr std::size_t scratch_size = 0;

  TANDEM_FN void operator()(tandem::team& team, std::size_t k, tandem::in<system_views> systems) const {
    system_views(systems[k]).solve_on(team);
  }
};

struct goes_on_after {
  unsigned iterations;

  TANDEM_FN bool operator()(solve::stretch asked, double pq, solve::products after,
                            tandem::inout<solve::status> state) const {
    state[0].iterations += iterations - 1;
    return solve::goes_on{}(asked, pq, after, state);
  }
};

namespace {

// The loop of the solve example, with a test after so many iterations.
tandem::graph record_solve(tandem::runtime& rt, const system_views& s, unsigned iterations) {
  return rt.record([&](tandem::recorder& g) {
    const auto sum = [&](auto zero, auto term, const auto&... arguments) {
      return g.reduce(tandem::on_gpu, s.rows(), zero, solve::add{}, term, arguments...);
    };
    const auto iterate = [&](tandem::variable<solve::products> before) {
      const auto pq = sum(0.0, solve::multiply{}, s.starts, s.columns, s.values, s.p, s.q);
      const auto after = sum(solve::products{}, solve::advance{}, before, pq, s.inverse_diagonal, s.p, s.q, s.x, s.r);
      g.for_each(tandem::on_gpu, s.rows(), solve::turn{}, before, after, s.inverse_diagonal, s.r, s.p);
      return std::pair(pq, after);
    };
    const auto carried = sum(solve::products{}, start_solve{}, s.inverse_diagonal, s.b, s.x, s.r, s.p);
    g.repeat_while([&] {
      auto before = carried;
      for (unsigned i = 1; i < iterations; ++i) before = iterate(before).second;
      const auto [pq, after] = iterate(before);
      g.assign(tandem::on_gpu, carried, after);
      return g.submit(tandem::on_gpu, goes_on_after{iterations}, s.asked, pq, after, s.state);
    });
  });
}

template <unsigned Iterations>
figures one_solve(const setting& given) {
  const auto rt = start_gpu(given);
  figures found;
  for (const linear_systems& one : single_systems(given)) {
    device_systems<tandem_array> system(*rt, one);
    const tandem::graph graph = record_solve(*rt, system.views().front(), Iterations);
    found.push_back(time_per_iteration(given, one, [&] { return system.time([&] { rt->replay(graph).get(); }); }));
  }
  return found;
}

// Recording is timed, and destroying the graphs is not.
figures solves_in_graphs(const setting& given) {
  const auto rt = start_gpu(given);
  device_systems<tandem_array> systems(*rt, many_systems(given));
  return time_many_solves(given, [&] {
    std::vector<tandem::graph> graphs;
    return systems.time([&] {
      for (const system_views& each : systems.views()) rt->replay(graphs.emplace_back(record_solve(*rt, each, 1)));
      rt->wait();
    });
  });
}

figures solves_in_teams(const setting& given) {
  const auto rt = start_gpu(given);
  device_systems<tandem_array> systems(*rt, many_systems(given));
  const auto solve_all = [&] {
    for (const system_views& s : systems.views()) {
      rt->submit(tandem::on_gpu, solve_in_team{s.asked}, s.starts, s.columns, s.values, s.inverse_diagonal, s.b, s.x,
                 s.r, s.p, s.q, s.state);
    }
    rt->wait();
  };
  return time_many_solves(given, [&] { return systems.time(solve_all); });
}

figures solves_in_one_loop(const setting& given) {
  const auto rt = start_gpu(given);
  device_systems<tandem_array> systems(*rt, many_systems(given));
  tandem_array<system_views> views(*rt, systems.views());
  const auto solve_all = [&] {
    rt->for_each(tandem::on_gpu, systems.views().size(), solve_in_wide_team{}, views.whole()).get();
  };
  return time_many_solves(given, [&] { return systems.time(solve_all); });
}

const enrolment solve_rows("tandem", {{"cg", one_solve<1>, "a test each iteration"},
                                      {"cg", one_solve<8>, "8 iterations a test"},
                                      {"many_solves", solves_in_graphs, "a graph each"},
                                      {"many_solves", solves_in_teams, "a task each"},
                                      {"many_solves", solves_in_one_loop, "one loop of teams"}});

}  // namespace
}  // namespace bench
