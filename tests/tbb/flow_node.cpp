#include "cpu/probes.hpp"

#include <tandem/tbb.hpp>

#include <algorithm>

namespace {

namespace flow = tbb::flow;
using test::mishap;

struct square {
  TANDEM_FN int operator()(int x) const {
    if (x < 0) tandem::fail("it is negative");
    return x * x;
  }
};

}  // namespace

TEST_CASE("a flow node passes on the results of device tasks, in an arena's runtime or any other") {
  tbb::task_arena arena(1);
  for (const tandem::options& options : {test::on_device(), tandem::in_task_arena(arena, test::on_device())}) {
    tandem::runtime rt(options);
    int sum = 0;
    arena.execute([&] {
      flow::graph graph;
      flow::broadcast_node<int> source(graph);
      tandem::flow_node<int, int> squares(graph, flow::unlimited, rt,
                                          [&](int x) { return rt.submit(tandem::on_gpu, square{}, x); });
      flow::function_node<int> add(graph, flow::serial, [&](int x) { sum += x; });
      flow::make_edge(source, squares);
      flow::make_edge(squares, add);
      for (int x = 1; x <= 100; ++x) source.try_put(x);
      graph.wait_for_all();
    });
    CHECK(sum == 338'350);
    CHECK(rt.stats().gpu_tasks == 100);
  }
}

TEST_CASE("a flow node holds no thread while its tasks are pending, and the graph waits for them") {
  tbb::task_arena arena(1);
  tandem::runtime rt(tandem::in_task_arena(arena, {.devices = "none"}));
  std::vector<tandem::event<>> pending;
  int passed_on = 0;
  arena.execute([&] {
    flow::graph graph;
    tandem::flow_node<int> node(graph, flow::serial, rt, [&](int x) {
      tandem::task<void> started = pending.emplace_back(rt).task();
      // Only the last message lets any of them finish.
      if (x == 49) rt.submit([&] { test::dawdle(), std::ranges::for_each(pending, [](auto& e) { e.complete(); }); });
      return started;
    });
    flow::function_node<flow::continue_msg> count(graph, flow::serial, [&](flow::continue_msg) { ++passed_on; });
    flow::make_edge(node, count);
    for (int x = 0; x < 50; ++x) node.try_put(x);
    graph.wait_for_all();
  });
  rt.wait();
  CHECK(passed_on == 50);
}

TEST_CASE("the graph's wait throws the error of a flow node's task, or of submitting it") {
  tandem::runtime rt(test::on_device());
  const auto outcome_of = [&](int message) {
    flow::graph graph;
    tandem::flow_node<int, int> node(graph, flow::unlimited, rt, [&](int x) {
      if (x == 0) throw mishap("no task");
      return rt.submit(tandem::on_gpu, square{}, x);
    });
    node.try_put(message);
    return test::message_of<std::exception>([&] { graph.wait_for_all(); });
  };
  CHECK_MENTIONS(outcome_of(-1), "it is negative");
  CHECK(outcome_of(0) == "no task");
  CHECK(test::untaken_errors(rt).empty());
}
