#include "interpreter.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

namespace tandem::python {
namespace {

// Has no lock, which fork() might copy while it is held.
class backlog {
 public:
  void add(std::function<void()> job) {
    auto* const added = new entry{std::move(job), newest_.load(std::memory_order_relaxed)};
    while (!newest_.compare_exchange_weak(added->next, added, std::memory_order_release)) {}  // pairs with run()
  }

  // Returns whether there was anything to run.
  bool run() {
    if (newest_.load(std::memory_order_relaxed) == nullptr) return false;
    for (entry* next = newest_.exchange(nullptr, std::memory_order_acquire); next != nullptr;) {
      const std::unique_ptr<entry> due(std::exchange(next, next->next));
      due->job();
    }
    return true;
  }

 private:
  struct entry {
    std::function<void()> job;
    entry* next;
  };

  std::atomic<entry*> newest_{nullptr};
};

backlog releases, destructions;

thread_local unsigned task_depth = 0;
thread_local unsigned signal_check_depth = 0;

// A child that was forked in a task is in none.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { task_depth = 0; });

void take_gil(PyThreadState* state) {
  or_hang_at_exit([state] { PyEval_RestoreThread(state); });
}

void release(PyObject* object) {
  or_hang_at_exit([object] { Py_DECREF(object); });
}

class signal_check {
 public:
  signal_check() {
    take_gil(PyGILState_GetThisThreadState());
    ++signal_check_depth;
  }
  signal_check(const signal_check&) = delete;
  signal_check& operator=(const signal_check&) = delete;
  ~signal_check() {
    --signal_check_depth;
    PyEval_SaveThread();
  }
};

}  // namespace

void hang_until_exit() {
  for (;;) pause();
}

std::string text_of(nb::handle object) {
  try {
    return nb::bytes(nb::str(object).attr("encode")("utf-8", "backslashreplace")).c_str();
  } catch (const nb::python_error&) {
    return "(unprintable)";
  }
}

without_gil::~without_gil() { take_gil(state_); }

task_body::task_body() { ++task_depth; }

task_body::~task_body() { --task_depth; }

bool task_body::on_this_thread() { return task_depth != 0; }

kept keep(nb::object object) {
  return {object.release().ptr(), [](PyObject* dropped) { releases.add([dropped] { release(dropped); }); }};
}

void destroy_outside_tasks(std::function<void()> destroy) {
  if (task_body::on_this_thread()) {
    destructions.add([destroy = std::move(destroy)] { destroy_outside_tasks(destroy); });
  } else {
    const without_gil unlocked;
    destroy();
  }
}

void catch_up() {
  while (releases.run() || (!task_body::on_this_thread() && destructions.run())) {}
}

void check_signals() {
  const signal_check checking;
  catch_up();
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

bool is_checking_signals() { return signal_check_depth != 0; }

}  // namespace tandem::python
