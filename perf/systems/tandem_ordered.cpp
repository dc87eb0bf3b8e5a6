// The rows that are one ordered loop.
#include "systems/tandem_gpu.hpp"
#include "workloads/alignment.hpp"
#include "workloads/triangle.hpp"

namespace bench {

struct substitute_row {
  TANDEM_FN void operator()(std::size_t i, tandem::in<std::uint32_t> starts, tandem::in<std::uint32_t> columns,
                            tandem::in<double> values, tandem::in<double> b, tandem::inout<double> x) const {
    const std::uint32_t first = starts[i];
    x[i] =
        substitute(b[i], starts[i + 1] - first, [&](unsigned k) { return values[first + k] * x[columns[first + k]]; });
  }
};

struct substitute_results {
  TANDEM_FN auto operator()(std::size_t i, tandem::earlier<double> x, tandem::in<std::uint32_t> starts,
                            tandem::in<double> values, tandem::in<double> b) const {
    const loaded_row row(starts.data(), values.data(), b.data(), i);
    return [=] { return row.solve(x); };
  }
};

namespace {

// A loop that is submitted may become a kernel, and one in a graph stays on the resident workers.
// `submit(target)` gives the loop to a runtime or a recorder. Returns a function that runs it and waits.
template <bool Replayed, class Submit>
std::function<void()> runner_of(tandem::runtime& rt, Submit submit) {
  if constexpr (Replayed) {
    return [&rt, graph = rt.record(submit)] { rt.replay(graph).get(); };
  } else {
    return [&rt, submit] { submit(rt).get(); };
  }
}

template <bool Replayed>
figures ordered_substitution(const setting& given) {
  const auto rt = start_gpu(given);
  device_triangle<tandem_array> l(*rt, given);
  const auto submit = [&](auto& target) {
    return target.for_each(tandem::on_gpu, tandem::ordered(l.starts.whole(), l.columns.whole()), substitute_results{},
                           l.x.whole(), l.starts.whole(), l.values.whole(), l.b.whole());
  };
  return l.time(given, runner_of<Replayed>(*rt, submit));
}

figures substitution_in_place(const setting& given) {
  const auto rt = start_gpu(given);
  device_triangle<tandem_array> l(*rt, given);
  const auto submit = [&](auto& target) {
    return target.for_each(tandem::on_gpu, tandem::ordered(l.starts.whole(), l.columns.whole()), substitute_row{},
                           l.starts.whole(), l.columns.whole(), l.values.whole(), l.b.whole(), l.x.whole());
  };
  return l.time(given, runner_of<false>(*rt, submit));
}

template <bool Replayed>
figures ordered_tiles(const setting& given) {
  const auto rt = start_gpu(given);
  const alignment table(given);
  tandem_array<align::strip> strips(*rt, table.before.strips);
  tandem_array<align::column> columns(*rt, table.before.columns);
  const auto submit = [&](auto& target) {
    return target.for_each(tandem::on_gpu, tandem::ordered(tandem::extents{table.tiles, table.tiles}),
                           align::score_tile{}, strips.whole(), columns.whole());
  };
  return table.time(given, strips, columns, runner_of<Replayed>(*rt, submit));
}

const enrolment ordered_rows("tandem", {{"trisolve", ordered_substitution<false>, "on the fly"},
                                        {"trisolve", ordered_substitution<true>, "replayed"},
                                        {"trisolve", substitution_in_place, "through a view"},
                                        {"align", ordered_tiles<false>, "on the fly"},
                                        {"align", ordered_tiles<true>, "replayed"}});

}  // namespace
}  // namespace bench
