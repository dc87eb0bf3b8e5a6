// Tasks change one counter. Given any argument they reach it through a pointer, which declares nothing, and so race.
#include <tandem/tandem.hpp>

#include <array>
#include <atomic>
#include <cstdio>
#include <thread>

int main(int argc, char**) {
  tandem::runtime rt({.threads = 4});
  std::array<int, 1> counter{};
  if (argc > 1) {
    std::atomic<int> started{0};
    const auto race = [&](int* count) {
      // Relaxed, so that this puts the two on different threads without ordering them.
      started.fetch_add(1, std::memory_order_relaxed);
      while (started.load(std::memory_order_relaxed) < 2) std::this_thread::yield();
      for (int i = 0; i < 500; ++i) ++*count, std::this_thread::yield();
    };
    rt.submit(race, counter.data());
    rt.submit(race, counter.data()).get();
    rt.wait();
  } else {
    for (int i = 0; i < 1000; ++i) {
      const auto one = rt.reduce(100, 0, std::plus<>{}, [](std::size_t k) { return k == 0 ? 1 : 0; });
      rt.submit([](int step, tandem::inout<int> count) { count[0] += step; }, one, counter);
    }
    rt.wait();
  }
  std::printf("%d\n", counter[0]);
}
