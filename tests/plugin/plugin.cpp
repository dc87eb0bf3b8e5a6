// A plug-in with one runtime that lives until it is unloaded, and one that does not.
#include <tandem/tandem.hpp>

namespace {

tandem::task<int> outlives_every_runtime;

}  // namespace

extern "C" int count_with_tandem(int tasks) {
  static tandem::runtime lasting({.threads = 3, .devices = "none"});
  tandem::runtime passing({.threads = 2, .devices = "sim"});
  auto x = passing.alloc<int>(1);
  const auto increment = [](tandem::inout<int> y) { ++y[0]; };
  for (int i = 1; i < tasks; ++i) passing.submit(tandem::on_cpu.named("increment"), increment, x);
  const auto last = passing.submit(tandem::on_gpu, increment, x);
  outlives_every_runtime = lasting.submit(tandem::on_cpu.after(last), [&] { return x[0]; });
  lasting.for_each(1000, [](std::size_t) {});  // may still be running when the plug-in is unloaded
  return outlives_every_runtime.get();
}
