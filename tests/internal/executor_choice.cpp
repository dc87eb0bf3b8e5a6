// Which executor a graph takes. Only the resident workers are sent batches.
#include "support/support.hpp"
#include "support/tasks.hpp"

namespace {

struct never {
  TANDEM_FN bool operator()() const { return false; }
};

// describe(recorder, x) is given a buffer that sim's workers take hundreds of rounds for.
template <class Describe>
bool takes_kernels(Describe describe) {
  tandem::runtime rt({.threads = 1, .devices = "sim"});
  auto x = rt.alloc<int>(2048);
  rt.replay(rt.record([&](tandem::recorder& r) { describe(r, tandem::slice<int>(x)); })).get();
  CHECK(x[0] != 0);
  return rt.stats().batches == 0;
}

void add_one_to(tandem::recorder& r, tandem::slice<int> x) { r.for_each(tandem::on_gpu, x.size(), test::add_one{}, x); }

}  // namespace

TEST_CASE("a graph of long loops runs as kernels, and one of short loops on the workers") {
  CHECK(takes_kernels(add_one_to));
  CHECK_FALSE(takes_kernels([](auto& r, auto x) { add_one_to(r, x.slice(0, 64)); }));
}

TEST_CASE("loops that could run side by side stay on the workers, where the same in a chain take kernels") {
  CHECK_FALSE(takes_kernels([](auto& r, auto x) {
    for (std::size_t at = 0; at < x.size(); at += 16) add_one_to(r, x.slice(at, 16));
  }));
  CHECK(takes_kernels([](auto& r, auto x) {
    for (std::size_t at = 0; at < x.size(); at += 16) add_one_to(r, x.slice(0, 16));
  }));
}

TEST_CASE("repeating a loop makes up for starting kernels, unless the host would have to follow a branch each time") {
  const auto repeated = [](bool branches) {
    return takes_kernels([&](auto& r, auto x) {
      r.repeat_while([&] {
        add_one_to(r, x.slice(0, 64));
        if (branches) r.run_if(r.submit(tandem::on_gpu, never{}), [&] { add_one_to(r, x.slice(0, 1)); });
        return r.submit(tandem::on_gpu, never{});
      });
    });
  };
  CHECK(repeated(false));
  CHECK_FALSE(repeated(true));
}
