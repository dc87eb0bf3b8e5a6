#include "squares.hpp"

#include <numeric>

namespace {

struct fill_with_squares {
  TANDEM_FN void operator()(tandem::team& team, tandem::out<std::size_t> x) const {
    team.for_each(x.size(), [&](std::size_t i) { x[i] = i * i; });
  }
};

}  // namespace

std::size_t sum_of_squares(tandem::runtime& rt, std::size_t n) {
  auto x = rt.alloc<std::size_t>(n);
  if (rt.wait_for_devices().empty()) {
    rt.submit(tandem::anywhere, fill_with_squares{}, x);
  } else {
    rt.submit(tandem::on_gpu, fill_with_squares{}, x);
  }
  const auto sum = [](tandem::in<std::size_t> all) { return std::accumulate(all.begin(), all.end(), std::size_t{0}); };
  return rt.submit(sum, x).get();
}
