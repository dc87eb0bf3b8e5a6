// How Tandem's threads and Python's get along.
//
// Invariant: no thread blocks in Tandem while it holds the GIL, and Tandem asks for the GIL only in the body of a task
// or to check for signals, never in a destructor, which may run under one of its locks.
#pragma once

#include <nanobind/nanobind.h>
#include <tandem/error.hpp>
#include <tandem/interruptible.hpp>

#include <functional>
#include <memory>
#include <string>

namespace tandem::python {

namespace nb = nanobind;

// Once it is exiting, Python before 3.14 unwinds a daemon thread that asks for the GIL, as any Python code may.
// C++ does not survive that. Later versions leave the thread hanging, and so does this.
[[noreturn]] void hang_until_exit();

template <class Enter>
auto or_hang_at_exit(Enter enter_python) noexcept {
  try {
    return enter_python();
  } catch (...) {
    hang_until_exit();
  }
}

// For a method that may be written in Python.
template <class... Arguments>
nb::object call_method(nb::handle self, const char* name, const Arguments&... arguments) {
  const nb::object method = self.attr(name), all = nb::make_tuple(arguments...);
  PyObject* const result = or_hang_at_exit([&] { return PyObject_Call(method.ptr(), all.ptr(), nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// The C++ object in an instance of its class or a subclass, or null. It is quicker than nb::try_cast.
template <class T>
T* object_in(nb::handle given) {
  static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<T>().ptr());
  return PyObject_TypeCheck(given.ptr(), type) != 0 && nb::inst_ready(given) ? nb::inst_ptr<T>(given) : nullptr;
}

// str(object) for a message, even if that raises or is not valid Unicode.
std::string text_of(nb::handle object);

class without_gil {
 public:
  without_gil() : state_(PyEval_SaveThread()) {}
  without_gil(const without_gil&) = delete;
  without_gil& operator=(const without_gil&) = delete;
  ~without_gil();

 private:
  PyThreadState* state_;
};

// Holds the GIL for the body of a task.
class task_body {
 public:
  task_body();
  task_body(const task_body&) = delete;
  task_body& operator=(const task_body&) = delete;
  ~task_body();

  static bool on_this_thread();

 private:
  nb::gil_scoped_acquire gil_;
};

// A reference that any thread may copy or drop without the GIL. A later catch_up() releases it.
using kept = std::shared_ptr<PyObject>;
kept keep(nb::object);

// For a destructor that waits for tasks, since the garbage collector may call it inside one of those very tasks.
// There it is left to a later catch_up() outside. It runs without the GIL.
void destroy_outside_tasks(std::function<void()> destroy);

void catch_up();

// Runs Python's signal handlers, and throws what they raise.
void check_signals();
bool is_checking_signals();

// Calls something that may wait for tasks.
template <class Wait>
decltype(auto) wait_interruptibly(Wait wait) {
  const without_gil unlocked;
  const interruptible guard(check_signals);
  return wait();
}

// Calls something that may start a compiler. Ctrl-C ends that too, and is then the better thing to report.
template <class Build>
decltype(auto) compile_interruptibly(Build build) {
  try {
    return wait_interruptibly(build);
  } catch (const error&) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    throw;
  }
}

}  // namespace tandem::python
