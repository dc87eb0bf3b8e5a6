#include "workloads/fork_join.hpp"
#include "workloads/stencil.hpp"
#include "workloads/streams.hpp"
#include "workloads/submit.hpp"
#include "workloads/wavefront.hpp"

#include <taskflow/algorithm/pipeline.hpp>
#include <taskflow/taskflow.hpp>

namespace bench {
namespace {

// As in Taskflow's own Fibonacci example.
struct join {
  tf::Executor* executor;

  void operator()(const auto& left, const auto& right) const {
    tf::TaskGroup group = executor->task_group();
    group.silent_async([&right] { right(); });
    left();
    group.corun();
  }
};

// Only a worker may make a task group.
struct on_worker {
  tf::Executor* executor;

  void operator()(const auto& fn) const {
    executor->async([&fn] { fn(); }).get();
  }
};

figures fib(const setting& given) {
  tf::Executor executor(given.threads);
  return time_fib(given, join{&executor}, on_worker{&executor});
}

figures queens(const setting& given) {
  tf::Executor executor(given.threads);
  return time_queens(given, join{&executor}, on_worker{&executor});
}

figures submit(const setting& given) {
  tf::Executor executor(given.threads);
  return time_submit(given, [&](std::span<tally> tallies) {
    for (tally& each : tallies) executor.silent_async([&each] { ++each.runs; });
    executor.wait_for_all();
  });
}

figures wavefront_graph(const setting& given) {
  tf::Executor executor(given.threads);
  return time_wavefront(given, [&](wavefront& grid) {
    tf::Taskflow graph;
    std::vector<tf::Task> lowest(grid.size() + 1);  // the latest task in each column
    return seconds_of([&] {
      grid.for_each_cell([&](std::size_t y, std::size_t x) {
        // Two words of captures are the most that std::function holds without allocating.
        const auto row = static_cast<unsigned>(y);
        const auto column = static_cast<unsigned>(x);
        tf::Task task = graph.emplace([&grid, row, column] { grid.compute(row, column); });
        if (y > 1) task.succeed(lowest[x]);
        if (x > 1) task.succeed(lowest[x - 1]);
        lowest[x] = task;
      });
      executor.run(graph).wait();
    });
  });
}

figures stencil_graph(const setting& given) {
  tf::Executor executor(given.threads);
  const stencil shape(given, given.threads);
  return time_cpu_stencil(given, shape, [&](std::span<cell> grid) {
    tf::Taskflow graph;
    std::vector<tf::Task> writers(grid.size());
    return seconds_of([&] {
      shape.for_each_task([&](stencil_task task) {
        tf::Task& writer = writers[task.output()] = graph.emplace([grid, task] { task.run(grid); });
        if (task.step == 1) return;
        for (std::uint32_t i = 0; i < task.inputs(); ++i) writer.succeed(writers[task.first_input() + i]);
      });
      executor.run(graph).wait();
    });
  });
}

figures stencil_async(const setting& given) {
  tf::Executor executor(given.threads);
  const stencil shape(given, given.threads);
  return time_cpu_stencil(given, shape, [&](std::span<cell> grid) {
    std::vector<tf::AsyncTask> writers(grid.size());
    return seconds_of([&] {
      shape.for_each_task([&](stencil_task task) {
        const auto inputs = std::span(writers).subspan(task.first_input(), task.step == 1 ? 0 : task.inputs());
        writers[task.output()] =
            executor.silent_dependent_async([grid, task] { task.run(grid); }, inputs.begin(), inputs.end());
      });
      executor.wait_for_all();
    });
  });
}

// A line for each thread, as in Taskflow's own benchmark.
figures pipeline(const setting& given) {
  struct alignas(64) line {
    word item;
  };
  tf::Executor executor(given.threads);
  std::vector<line> lines(given.threads);
  return time_pipeline(given, [&](word_stream& stream) {
    const auto produce = [&](tf::Pipeflow& flow) {
      const std::optional<word> item = stream.produce();
      item ? void(lines[flow.line()].item = *item) : flow.stop();
    };
    const auto transform = [&](tf::Pipeflow& flow) {
      lines[flow.line()].item = stream.transform(lines[flow.line()].item);
    };
    const auto consume = [&](tf::Pipeflow& flow) { stream.consume(lines[flow.line()].item); };
    tf::Pipeline stages(lines.size(), tf::Pipe{tf::PipeType::SERIAL, std::cref(produce)},
                        tf::Pipe{tf::PipeType::PARALLEL, std::cref(transform)},
                        tf::Pipe{tf::PipeType::SERIAL, std::cref(consume)});
    tf::Taskflow graph;
    graph.composed_of(stages);
    executor.run(graph).wait();
  });
}

const enrolment taskflow("taskflow", {{"fib", fib},
                                      {"queens", queens},
                                      {"wavefront", wavefront_graph},
                                      {"submit", submit},
                                      {"pipeline", pipeline},
                                      {"cpu_metg", stencil_graph, "graph"},
                                      {"cpu_metg", stencil_async, "async"}});

}  // namespace
}  // namespace bench
