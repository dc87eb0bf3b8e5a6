// examples/hello with oneTBB, for comparing compile times: the same three stages, their order written by hand.
#include <oneapi/tbb/task_group.h>

#include <cstdio>
#include <numeric>
#include <span>
#include <vector>

int main() {
  tbb::task_group group;
  std::vector<int> all(1000);
  group.run_and_wait([&] { std::iota(all.begin(), all.end(), 1); });
  for (std::size_t at = 0; at < all.size(); at += 100) {
    group.run([block = std::span(all).subspan(at, 100)] {
      for (int& x : block) x *= x;
    });
  }
  group.wait();
  int sum = 0;
  group.run_and_wait([&] { sum = std::reduce(all.begin(), all.end()); });
  std::printf("The squares of 1 to 1000 add up to %d\n", sum);
}
