#include "workloads/stencil.hpp"
#include "workloads/submit.hpp"

#include <starpu.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

namespace bench {
namespace {

void check(int result, const char* call) {
  if (result != 0) throw std::system_error(-result, std::generic_category(), call);
}

class session {
 public:
  explicit session(unsigned threads) {
    setenv("STARPU_WORKERS_GETBIND", "1", 1);  // or it pins its workers to cores outside the affinity mask
    setenv("STARPU_SILENT", "1", 0);
    starpu_conf configuration{};
    check(starpu_conf_init(&configuration), "starpu_conf_init");
    configuration.ncpus = static_cast<int>(std::min<unsigned>(threads, STARPU_MAXCPUS));
    configuration.ncuda = 0;
    configuration.nopencl = 0;
    check(starpu_init(&configuration), "starpu_init");
    if (workers() < threads)
      note_ = "ran with " + std::to_string(workers()) + " workers, all that this build of it starts";
  }
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session() { starpu_shutdown(); }

  static unsigned workers() { return starpu_cpu_worker_get_count(); }

  figures annotated(figures found) const {
    for (figure& each : found) each.note = note_;
    return found;
  }

 private:
  std::string note_;
};

starpu_codelet codelet_for(starpu_cpu_func_t function, int buffers) {
  starpu_codelet codelet{};
  starpu_codelet_init(&codelet);
  codelet.cpu_funcs[0] = function;
  codelet.nbuffers = buffers;
  return codelet;
}

// StarPU frees the task once it has run.
starpu_task* new_task(starpu_codelet& codelet, void* argument) {
  starpu_task* const task = starpu_task_create();
  task->cl = &codelet;
  task->cl_arg = argument;
  return task;
}

figures submit(const setting& given) {
  const session starpu(given.threads);
  starpu_codelet add_one = codelet_for([](void**, void* count) { ++static_cast<tally*>(count)->runs; }, 0);
  return starpu.annotated(time_submit(given, [&](std::span<tally> tallies) {
    for (tally& each : tallies) check(starpu_task_submit(new_task(add_one, &each)), "starpu_task_submit");
    check(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
  }));
}

// A handle for each cell, from whose use StarPU infers the edges.
class registered_cells {
 public:
  explicit registered_cells(std::span<cell> grid) : handles_(grid.size()) {
    for (std::size_t i = 0; i < grid.size(); ++i) {
      starpu_variable_data_register(&handles_[i], STARPU_MAIN_RAM, reinterpret_cast<uintptr_t>(&grid[i]), sizeof(cell));
    }
  }
  registered_cells(const registered_cells&) = delete;
  registered_cells& operator=(const registered_cells&) = delete;
  ~registered_cells() {
    for (starpu_data_handle_t handle : handles_) starpu_data_unregister(handle);
  }

  void declare(stencil_task work, starpu_task& task) const {
    task.nbuffers = static_cast<int>(work.inputs()) + 1;
    task.handles[0] = handles_[work.output()];
    task.modes[0] = STARPU_W;
    for (std::uint32_t i = 0; i < work.inputs(); ++i) {
      task.handles[i + 1] = handles_[work.first_input() + i];
      task.modes[i + 1] = STARPU_R;
    }
  }

 private:
  std::vector<starpu_data_handle_t> handles_;
};

// With CPU workers only, StarPU leaves the cells where they are.
struct bound_task {
  stencil_task work;
  std::span<cell> grid;

  static void run(void** /*buffers*/, void* self) {
    const auto& [work, grid] = *static_cast<const bound_task*>(self);
    work.run(grid);
  }
};

figures stencil_tasks(const setting& given) {
  const session starpu(given.threads);
  starpu_codelet compute = codelet_for(bound_task::run, STARPU_VARIABLE_NBUFFERS);
  const stencil shape(given, session::workers());
  return starpu.annotated(time_cpu_stencil(given, shape, [&](std::span<cell> grid) {
    std::vector<bound_task> arguments(grid.size());
    const registered_cells cells(grid);
    return seconds_of([&] {
      shape.for_each_task([&](stencil_task work) {
        arguments[work.output()] = {work, grid};
        starpu_task* const task = new_task(compute, &arguments[work.output()]);
        cells.declare(work, *task);
        check(starpu_task_submit(task), "starpu_task_submit");
      });
      check(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
    });
  }));
}

const enrolment starpu_rows("starpu", {{"submit", submit}, {"cpu_metg", stencil_tasks}});

}  // namespace
}  // namespace bench
