// tandem._core. The package beside it builds the rest on this, and _core.pyi describes it.
#include "dlpack.hpp"
#include "exposure.hpp"
#include "launches.hpp"
#include "report.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace tandem::python {
namespace {

using namespace nb::literals;

template <class Error>
nb::handle define_error(nb::module_& core, const std::string& name, nb::handle bases) {
  const nb::handle type = PyErr_NewException(("tandem." + name).c_str(), bases.ptr(), nullptr);
  if (!type) throw nb::python_error();
  core.attr(name.c_str()) = type;
  const auto translate = [](const std::exception_ptr& thrown, void* as) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& caught) {
      const std::string text = std::is_same_v<Error, error> ? in_pythons_words(caught.what()) : caught.what();
      PyErr_Format(static_cast<PyObject*>(as), "%s", text.c_str());  // which takes text that is not all UTF-8
    }
  };
  nb::register_exception_translator(translate, type.ptr());
  return type;
}

// The translator that is registered last is tried first.
void define_errors(nb::module_& core) {
  const nb::handle base = define_error<error>(core, "Error", PyExc_RuntimeError);
  define_error<kernels::compile_error>(core, "CompileError", base);
  define_error<kernels::argument_error>(
      core, "ArgumentError", nb::make_tuple(base, nb::handle(PyExc_TypeError), nb::handle(PyExc_ValueError)));
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    if (!thrown) hang_until_exit();  // no exception of C++'s: the thread is being unwound
    try {
      std::rethrow_exception(thrown);
    } catch (const raised& in_task) {
      in_task.restore();
    }
  });
}

void define_kernel(nb::module_& core) {
  using located = std::tuple<std::string, std::string, unsigned>;
  const auto construct = [](kernels::kernel* self, std::string parameters, const located& body, const located& helpers,
                            std::string returns, std::string name) {
    new (self)
        kernels::kernel({std::move(parameters), std::make_from_tuple<kernels::source_text>(body),
                         std::make_from_tuple<kernels::source_text>(helpers), std::move(returns), std::move(name)});
  };
  nb::class_<kernels::kernel>(core, "Kernel", "C++ that is compiled when it is first called. See tandem.kernel.")
      .def("__init__", construct)
      .def_prop_ro("name", &kernels::kernel::name);
  core.def("compilers_started", kernels::compilers_started,
           "How many times this process has run a compiler or linker.");
}

void define_task(nb::module_& core) {
  nb::class_<any_task>(core, "Task", nb::is_generic(), "Refers to a submitted task. It may be dropped at any time.")
      .def("get", &any_task::get, "Waits for the task and its children, then returns its result or raises its error.")
      .def("done", &any_task::done, "Whether get() would return or raise without waiting.")
      .def_prop_ro("_is_kernels", [](const any_task& self) { return self.of_kernel() != nullptr; });
}

void define_graph(nb::module_& core) {
  nb::class_<recorded_graph>(core, "Graph", "Kernel calls for Runtime.replay. See Runtime.record.").def(nb::init<>());
}

void define_view(nb::module_& core) {
  const auto construct_whole = [](view* self, nb::object elements, const session* owner, std::string_view kind,
                                  bool borrowed) {
    new (self)
        view(std::move(elements), std::make_shared<allocation>(allocation{owner, memory_named(kind), borrowed, {}}));
    self->whole->is_large = self->bytes.size() >= least_pooled_bytes;
  };
  nb::class_<view>(core, "View")
      .def(nb::init<nb::object>())
      .def("__init__",
           [](view* self, nb::object elements, const view& of) { new (self) view(std::move(elements), of.whole); })
      .def("__init__", [](view* self, nb::object elements,
                          const exposure& of) { new (self) view(std::move(elements), of.whole()); })
      .def("__init__", construct_whole)
      .def_ro("_elements", &view::elements)
      .def_prop_ro("_memory", [](const view& self) { return name_of(self.kind()); })
      .def_prop_ro("_borrowed", [](const view& self) { return self.whole == nullptr || self.whole->borrowed; })
      .def_prop_ro("_is_exposed", [](const view& self) { return !self.exposed_part().empty(); })
      .def("_expose_for_good", [](const view& self) { self.whole->exposed.push_back(self.bytes); })
      .def_prop_ro("_extent", [](const view& self) {
        return extent(reinterpret_cast<std::uintptr_t>(self.bytes.data()), self.bytes.size());
      });
}

void define_exposure(nb::module_& core) {
  static const PyType_Slot slots[]{{Py_bf_getbuffer, reinterpret_cast<void*>(&exposure::fill_buffer)}, {0, nullptr}};
  nb::class_<exposure>(core, "Exposure", nb::type_slots(slots), nb::is_weak_referenceable())
      .def(nb::init<const view&>())
      .def_ro("elements", &exposure::elements)
      .def("is_of",
           [](const exposure& self, const session& owner) { return self.whole() && self.whole()->owner == &owner; })
      .def("announce", &exposure::announce);
}

void construct_session(session* self, unsigned threads, std::string devices, std::string trace, std::size_t gpu_stack,
                       std::string cost_model, std::size_t cache_bytes, double stall_seconds) {
  new (self) session({.threads = threads,
                      .devices = std::move(devices),
                      .trace = std::move(trace),
                      .gpu_stack = gpu_stack,
                      .cost_model = std::move(cost_model),
                      .cache_bytes = cache_bytes,
                      .stall_seconds = stall_seconds});
}

nb::object allocate(session& self, std::size_t bytes, std::string_view kind, std::string_view name,
                    std::string_view contents) {
  const new_contents wanted = contents == "zeros"      ? new_contents::zeros
                              : contents == "for_host" ? new_contents::for_host
                                                       : new_contents::for_tasks;
  return self.allocate(bytes, memory_named(kind), name, wanted);
}

nb::object share(session& self, const view& lent, std::string_view name) {
  return as_ndarray(self.with_runtime([&](runtime& rt) { return rt.share(lent.bytes, name); }), lent.elements);
}

// DLPack calls any other device an extension, so that no library takes its memory for CUDA's.
std::optional<dlpack_device> gpu_of(session& self) {
  constexpr std::int32_t cuda = 2, extension = 12;
  const std::optional<kernels::gpu_identity> found = self.gpu();
  if (!found) return std::nullopt;
  return dlpack_device(found->is_cuda ? cuda : extension, static_cast<std::int32_t>(found->ordinal));
}

nb::object lend_on_gpu(session& self, const view& own, bool to_default_stream) {
  using kernels::foreign_stream;
  return self.lend_on_gpu(own, to_default_stream ? foreign_stream::default_only : foreign_stream::any);
}

any_task submit_bound(session& self, nb::object callable, const std::vector<extent>& read,
                      const std::vector<extent>& written, const std::vector<extent>& updated, const nb::list& borrowed,
                      std::string_view name, nb::handle after) {
  return self.submit(std::move(callable), read, written, updated, borrowed, policy_of(name, after));
}

nb::tuple stats_of(session& self) {
  const statistics counts = self.with_runtime(std::mem_fn(&runtime::stats));
  return nb::make_tuple(counts.cpu_tasks, counts.gpu_tasks, counts.steals, counts.batches, counts.bytes_copied);
}

template <auto Member>
auto ask(session& self) {
  return self.with_runtime(std::mem_fn(Member));
}

void define_session(nb::module_& core) {
  const auto kernel = "kernel"_a.none();
  const auto where = "where"_a = "anywhere";
  const auto name = "name"_a = "";
  const auto after = "after"_a = nb::none();
  nb::class_<session>(core, "Session")
      .def("__init__", construct_session)
      .def("for_each", for_each, "n"_a, kernel, "args"_a, where, name, after,
           "Runs the kernel for every i below n, or every index of a shape, and returns a Task.")
      .def("map", map, kernel, "args"_a, "out"_a = nb::none(), where, name, after,
           "Runs the kernel for each element of its arrays, broadcast together, and returns the array of its results.")
      .def("reduce", reduce, "n"_a, kernel, "args"_a, "combine"_a = "sum", "identity"_a = nb::none(),
           "axis"_a = nb::none(), "out"_a = nb::none(), where, name, after,
           "Like for_each, and combines what the kernel returns: into a Task, or along an axis into an array.")
      .def("replay", &session::replay, "graph"_a, "Runs the calls of a Graph once more, and returns a Task.")
      .def("submit", submit, "function"_a.none(), "args"_a, where, name, after,
           "Runs a kernel or a Python function once, and returns a Task.")
      .def("close", &session::close, "Waits for every task, stops the threads, and raises the earliest untaken error.")
      .def("wait_for_devices", ask<&runtime::wait_for_devices>, "Starts the GPUs, and returns their names.")
      .def("stall_report", ask<&runtime::stall_report>, "Which tasks are unfinished, and what each waits for.")
      .def_prop_ro("threads", ask<&runtime::threads>)
      .def_prop_ro("closed", &session::is_closed)
      .def_prop_ro("_inherited", &session::is_inherited)
      .def_prop_ro("_has_cached_memory", &session::has_cached_memory)
      .def_prop_ro("_is_recording", &session::is_recording)
      .def("_begin_recording", &session::begin_recording)
      .def("_end_recording", &session::end_recording)
      .def("_allocate", allocate)
      .def("_share", share)
      .def_prop_ro("_gpu", gpu_of)
      .def("_borrow_from_gpu", &session::borrow_from_gpu)
      .def("_lend_on_gpu", lend_on_gpu)
      .def("_has_lent", &session::has_lent)
      .def("_hand_back", &session::hand_back)
      .def("_copy", &session::copy)
      .def("_submit_bound", submit_bound, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("_wait", nb::overload_cast<>(&session::wait))
      .def("_wait_for", nb::overload_cast<extent>(&session::wait))
      .def("_stats", stats_of)
      .def("_report", report_on);
}

}  // namespace
}  // namespace tandem::python

NB_MODULE(_core, core) {
  using namespace tandem::python;
  nb::set_leak_warnings(false);  // daemon threads, and a forked child, rightly leave objects behind
  numpy();                       // now, since importing lets go of the GIL, and two first callers would deadlock
  define_errors(core);
  define_kernel(core);
  define_task(core);
  define_graph(core);
  define_view(core);
  define_exposure(core);
  define_session(core);
  core.def("catch_up", catch_up);
  core.def("relabel", relabel);
  core.attr("__version__") = TANDEM_VERSION;
}
