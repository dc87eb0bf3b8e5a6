// What a device can reach, and for how long.
#include "support/support.hpp"
#include "support/tasks.hpp"

#include <list>
#include <numeric>
#include <vector>

using tandem::on_gpu;

namespace {

struct node {
  node* next;
  int value;
};

struct reverse_list {
  TANDEM_FN node* operator()(node* head, tandem::inout<node>) const {
    node* reversed = nullptr;
    while (head != nullptr) {
      node* const rest = head->next;
      head->next = reversed;
      reversed = head;
      head = rest;
    }
    return reversed;
  }
};

struct add_into {
  TANDEM_FN void operator()(tandem::in<int> from, tandem::inout<int> to) const { to[0] += from[0]; }
};

// Some devices reach every address, and then there is nothing to refuse.
bool reaches_ordinary_memory(tandem::runtime& rt) {
  std::vector<int> ordinary(1);
  return test::message_of([&] { rt.submit(on_gpu, test::increment{}, ordinary).get(); }) == "nothing was thrown";
}

}  // namespace

TEST_CASE("buffers start zeroed, also when memory is used again") {
  tandem::runtime rt(test::on_device());
  for (const auto kind : {tandem::memory::shared, tandem::memory::device}) {
    for (int round = 0; round < 3; ++round) {
      auto x = rt.alloc<int>(100, kind);
      CHECK(rt.submit(on_gpu, test::sum{}, x).get() == 0);
      rt.submit(on_gpu, test::fill{}, 7, x).get();
    }
  }
}

TEST_CASE("a structure of raw pointers works unchanged on both sides, and nothing is copied") {
  tandem::runtime rt(test::on_device());
  auto nodes = rt.alloc<node>(50);
  for (std::size_t i = 0; i < nodes.size(); ++i)
    nodes[i] = {i + 1 < nodes.size() ? &nodes[i + 1] : nullptr, static_cast<int>(i)};
  int expected = 49;
  for (const node* at = rt.submit(on_gpu, reverse_list{}, nodes.data(), nodes).get(); at != nullptr; at = at->next) {
    CHECK(at->value == expected--);
  }
  CHECK(expected == -1);
  CHECK(rt.stats().bytes_copied == 0);
}

TEST_CASE("standard containers with tandem::allocator are reachable") {
  tandem::runtime rt(test::on_device());
  std::vector<int, tandem::allocator<int>> values(rt);
  for (int i = 1; i <= 100; ++i) values.push_back(i);
  CHECK(rt.submit(on_gpu, test::sum{}, values).get() == 5050);

  std::list<int, tandem::allocator<int>> linked(values.begin(), values.end(), rt);
  rt.submit(on_gpu, test::increment{}, std::span(&linked.back(), 1)).get();
  CHECK(linked.back() == 101);
}

TEST_CASE("share makes the application's memory reachable, even neighbours on one page") {
  tandem::runtime rt(test::on_device());
  std::vector<int> all(20, 1);
  {
    auto first = rt.share(std::span(all).first(10));
    const auto second = rt.share(std::span(all).last(10));
    const auto again = rt.share(std::span(all).first(5));
    CHECK_MENTIONS(test::message_of([&] { return rt.share(all); }), "overlaps");
    rt.submit(on_gpu, test::increment{}, first);
    rt.submit(on_gpu, test::fill{}, 5, std::span(all).last(10));
  }
  CHECK(std::accumulate(all.begin(), all.end(), 0) == 70);
}

TEST_CASE("on_gpu with unreachable memory says what to do, and anywhere runs on a core") {
  tandem::runtime rt(test::on_device());
  if (reaches_ordinary_memory(rt)) {
    CHECK(test::device() != "sim");
    return;
  }
  std::vector<int> ordinary(3);
  const std::string message = test::message_of([&] { rt.submit(on_gpu.named("fir"), test::fill{}, 1, ordinary); });
  for (const char* part : {"\"fir\"", "argument 2", "runtime::alloc", "runtime::share"}) CHECK_MENTIONS(message, part);

  for (int i = 0; i < 100; ++i) rt.submit(tandem::anywhere, test::increment{}, ordinary);
  rt.wait();
  CHECK(ordinary[2] == 100);
  CHECK(rt.stats().gpu_tasks == 0);

  auto on_device = rt.alloc<int>(1, tandem::memory::device);
  CHECK_MENTIONS(test::message_of([&] { rt.submit(tandem::anywhere, add_into{}, ordinary, on_device); }), "argument 1");
}

TEST_CASE("copy is ordered with the tasks around it, and anywhere follows device memory") {
  tandem::runtime rt(test::on_device());
  std::vector<int> source(500);
  std::vector<int> result(500);
  auto first = rt.alloc<int>(500, tandem::memory::device);
  auto second = rt.alloc<int>(500, tandem::memory::device);
  rt.submit(test::fill{}, 20, source);
  rt.copy(source, first);
  rt.submit(tandem::anywhere, test::increment{}, first);
  rt.copy(first, second);
  rt.submit(tandem::anywhere, test::increment{}, second);
  rt.copy(second, result).get();
  CHECK(result == std::vector<int>(500, 22));
  CHECK(rt.stats().gpu_tasks == 2);
  CHECK(rt.stats().bytes_copied == sizeof(int) * 3 * 500);
  CHECK_MENTIONS(test::message_of([&] { rt.copy(source, first.slice(0, 10)); }), "slice()");
}

TEST_CASE("a dropped buffer lasts until its tasks have finished") {
  tandem::runtime rt(test::on_device());
  for (const auto kind : {tandem::memory::shared, tandem::memory::device}) {
    test::gate start;
    const auto opened = rt.submit([&] { start.pass(); });
    tandem::task<long> total;
    {
      auto large = rt.alloc<int>(1 << 20, kind);
      rt.submit(on_gpu.after(opened), test::fill{}, 2, large.slice(1000, 10));
      total = rt.submit(on_gpu, test::sum{}, large.slice(995, 10));
    }
    start.open();
    CHECK(total.get() == 10);
  }
}

TEST_CASE("buffers and tasks outlive the runtime") {
  tandem::buffer<int> shared;
  tandem::buffer<int> on_device;
  tandem::task<long> total;
  {
    tandem::runtime rt(test::on_device());
    shared = rt.alloc<int>(4);
    on_device = rt.alloc<int>(4, tandem::memory::device);
    rt.submit(on_gpu, test::fill{}, 3, shared);
    total = rt.submit(on_gpu, test::sum{}, shared);
  }
  CHECK(shared[3] == 3);
  CHECK(total.get() == 12);
}

TEST_CASE("memory that cannot be had is an error with its size, and the runtime goes on") {
  tandem::runtime rt(test::on_device());
  CHECK_MENTIONS(test::message_of([&] { return rt.alloc<char>(std::size_t{1} << 60); }), "1152921504606846976");
  auto x = rt.alloc<int>(1);
  rt.submit(on_gpu, test::increment{}, x).get();
  CHECK(x[0] == 1);
}
