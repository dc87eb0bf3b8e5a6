#include <tandem/tandem.hpp>

#include <cstdio>
#include <numeric>

struct square {
  TANDEM_FN void operator()(tandem::team& team, tandem::inout<int> x) const {
    team.for_each(x.size(), [&](std::size_t i) { x[i] *= x[i]; });
  }
};

int main() {
  tandem::runtime rt;
  auto all = rt.alloc<int>(1000);
  // The parameter types put these in order: fill, then ten squarings side by side, then the sum.
  rt.submit([](tandem::out<int> x) { std::iota(x.begin(), x.end(), 1); }, all);
  for (std::size_t at = 0; at < all.size(); at += 100) rt.submit(tandem::anywhere, square{}, all.slice(at, 100));
  auto sum = rt.submit([](tandem::in<int> x) { return std::reduce(x.begin(), x.end()); }, all);
  std::printf("The squares of 1 to 1000 add up to %d\n", sum.get());
}
