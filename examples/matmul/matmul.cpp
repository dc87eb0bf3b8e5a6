// A matrix product with a team task for each row. Every task reads all of B, so that is cached on the GPU.
#include "common/command.hpp"
#include "common/placement.hpp"

struct multiply_row {
  TANDEM_FN void operator()(tandem::team& team, tandem::in<double> a, tandem::in<double> b,
                            tandem::out<double> c) const {
    const std::size_t n = a.size();
    const tandem::slice<double> row = team.scratch<double>(n), sums = team.scratch<double>(n);
    team.for_each(n, [&](std::size_t j) {
      row[j] = a[j];
      sums[j] = 0;
    });
    for (std::size_t k = 0; k < n; ++k) team.for_each(n, [&](std::size_t j) { sums[j] += row[k] * b[k * n + j]; });
    team.for_each(n, [&](std::size_t j) { c[j] = sums[j]; });
  }
};

int main(int count, char** arguments) {
  std::size_t n = 1024;
  std::string place = "anywhere";
  example::command line("matmul", "Multiplies A[i][k] = i + k by B[k][j] = k - 2 j, and prints the product's sum.");
  line.add_count("N", n, 1, tandem::team::scratch_limit / (2 * sizeof(double)), "The matrices' rows and columns");
  line.add_place(place);

  return line.run(count, arguments, [&] {
    tandem::runtime rt;
    auto a = rt.alloc<double>(n * n), b = rt.alloc<double>(n * n, tandem::memory::cached), c = rt.alloc<double>(n * n);
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = 0; j < n; ++j) {
        a[i * n + j] = static_cast<double>(i + j);
        b[i * n + j] = static_cast<double>(i) - 2 * static_cast<double>(j);
      }
    }

    example::with_policy(place, [&](const auto& where) {
      for (std::size_t i = 0; i < n; ++i) rt.submit(where, multiply_row{}, a.slice(i * n, n), b, c.slice(i * n, n));
    });
    const auto element = [](std::size_t i, tandem::in<double> all) { return static_cast<long long>(all[i]); };
    const long long sum = rt.reduce(c.size(), 0LL, std::plus<>{}, element, c).get();

    example::print_placement(rt);
    std::printf("%lld\n", sum);
  });
}
