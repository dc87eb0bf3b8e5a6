#include "arguments.hpp"

#include "session.hpp"

#include <fmt/format.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace tandem::python {
namespace {

using kernels::access;
using kernels::form;

PyTypeObject* numpy_type(const char* name) {
  return reinterpret_cast<PyTypeObject*>(nb::getattr(numpy(), name).release().ptr());
}

// A subclass may mean more than its elements say.
bool is_plain_ndarray(nb::handle object) {
  static PyTypeObject* const type = numpy_type("ndarray");
  return Py_TYPE(object.ptr()) == type;
}

// A time's item() can be an int, which has lost its unit.
bool is_numpy_number(nb::handle object) {
  static PyTypeObject *const number = numpy_type("number"), *const boolean = numpy_type("bool"),
                             *const duration = numpy_type("timedelta64");
  const auto is_a = [object](PyTypeObject* type) { return PyObject_TypeCheck(object.ptr(), type) != 0; };
  return (is_a(number) && !is_a(duration)) || is_a(boolean);
}

std::optional<kernels::number> builtin_number(nb::handle given) {
  if (PyFloat_CheckExact(given.ptr())) return PyFloat_AS_DOUBLE(given.ptr());
  if (PyBool_Check(given.ptr())) return given.is(Py_True);
  if (!PyLong_Check(given.ptr())) return std::nullopt;
  if (std::int64_t small = 0; nb::try_cast(given, small)) return small;
  if (std::uint64_t large = 0; nb::try_cast(given, large)) return large;
  return std::nullopt;
}

std::optional<kernels::number> python_number(nb::handle given) {
  if (PyFloat_Check(given.ptr())) return PyFloat_AS_DOUBLE(given.ptr());
  if (!PyComplex_Check(given.ptr())) return builtin_number(given);
  return std::complex(PyComplex_RealAsDouble(given.ptr()), PyComplex_ImagAsDouble(given.ptr()));
}

}  // namespace

std::optional<kernels::number> number_from(nb::handle given) {
  if (const auto plain = python_number(given)) return plain;
  return is_numpy_number(given) ? python_number(given.attr("item")()) : std::nullopt;
}

arguments::arguments(nb::pointer_and_handle<session> caller, const kernels::kernel& kernel, const kernels::call& wanted,
                     const nb::args& given, nb::handle out, nb::handle after)
    : session_(caller), kernel_(kernel), wanted_(wanted) {
  const std::span<const kernels::parameter> parameters = kernel.parameters();
  if (given.size() != parameters.size()) {
    std::vector<std::string_view> names;
    for (const kernels::parameter& each : parameters) names.push_back(each.name);
    throw kernels::argument_error(fmt::format(
        "kernel \"{}\" takes {} argument{} ({}), but was given {}{}", kernel.name(), names.size(),
        names.size() == 1 ? "" : "s", fmt::join(names, ", "), given.size(),
        given.size() < names.size() ? fmt::format(": \"{}\" is missing", names[given.size()]) : std::string()));
  }
  slots_.reserve(parameters.size() + 1);
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const nb::handle object = PyTuple_GET_ITEM(given.ptr(), index);
    for (const kernels::field& field : parameters[index].fields) {
      slots_.push_back({parameters[index].name, field.name, parameters[index].mode, field.type, nb::borrow(object)});
      if (!field.name.empty()) slots_.back().given = member_of(object, slots_.back());
    }
  }
  if (!out.is_none()) slots_.push_back({"out", {}, access::write, std::nullopt, nb::borrow(out)});

  caller.p->release_finished();  // first, since a view that only a finished task kept would make the call wait
  if (take_all()) return;
  adapt(after);
  if (!take_all()) {
    throw kernels::argument_error(fmt::format("the arguments of kernel \"{}\" cannot be converted", kernel.name()));
  }
}

nb::object arguments::add_output(kernels::number_type type, const shape_list& shape) {
  nb::object made = call_method(session_.h, "_new", shape, dtype_of(type),
                                name_of(mapped ? mapped->kind : memory::cached), "", "for_tasks");
  const view& seen = *object_in<view>(made);
  output = seen.for_kernel();
  claimed.add(seen);
  slots_.push_back({"out", {}, access::write, std::nullopt, made});
  return made;
}

nb::object arguments::member_of(nb::handle record, const slot& at) const {
  try {
    return call_method(record, "__getitem__", at.field);
  } catch (const nb::python_error& why) {
    if (!why.matches(PyExc_Exception)) throw;
    throw kernels::argument_error(
        fmt::format("{} is missing from the {} that was given; pass Columns or a dict with that field", subject_of(at),
                    nb::inst_name(record).c_str()));
  }
}

std::string arguments::subject_of(const slot& at) const {
  return fmt::format(R"(argument "{}{}{}" of kernel "{}")", at.parameter, at.field.empty() ? "" : ".", at.field,
                     kernel_.name());
}

void arguments::adapt(nb::handle after) {
  nb::list described;
  for (const slot& each : slots_) {
    const bool is_result = !each.type && wanted_.shape == form::map;
    const char* const role = is_result                   ? "result"
                             : each.mode == access::none ? "value"
                             : each.mode == access::read ? "input"
                                                         : "output";
    described.append(nb::make_tuple(subject_of(each), role, each.type ? dtype_of(*each.type) : nb::none(), each.given));
  }
  const bool is_loop = wanted_.shape != form::single;
  nb::object loop = nb::none();
  if (is_loop && wanted_.shape != form::map) {
    loop = wanted_.extents.empty() ? nb::cast(wanted_.n)
                                   : nb::tuple(nb::cast(shape_list(wanted_.extents.begin(), wanted_.extents.end())));
  }
  const nb::object fitting =
      call_method(session_.h, "_adapt", described, is_loop, loop, wanted_.where == kernels::placement::gpu, after);
  for (std::size_t index = 0; slot & each : slots_) each.given = fitting[index++];
}

bool arguments::take_all() {
  converted.clear();
  converted.reserve(slots_.size());
  mapped.reset();
  claimed = {};
  needs_gpu_ = wanted_.where == kernels::placement::gpu;
  reads_plain_memory_ = false;
  if (!std::ranges::all_of(slots_, [this](const slot& each) { return take(each); })) return false;
  return !needs_gpu_ || !reads_plain_memory_;
}

bool arguments::take(const slot& next) {
  std::optional<kernels::number> value = builtin_number(next.given);
  if (!value) {
    if (const view* const own = object_in<view>(next.given)) return take(next, *own);
    if (is_plain_ndarray(next.given)) {
      return !session_.p->is_recording() && take(next, plain_.emplace_front(next.given));
    }
    if (const any_task* const earlier = object_in<any_task>(next.given)) {
      if (earlier->of_kernel() == nullptr || !next.type) return false;
      converted.emplace_back(earlier->of_kernel());
      return true;
    }
    value = number_from(next.given);
  }
  if (!value || next.mode != access::none) return false;
  converted.emplace_back(*value);
  return true;
}

bool arguments::fits_loop(const view& seen) const {
  if (wanted_.shape == form::single) return false;
  if (!wanted_.extents.empty()) return std::ranges::equal(seen.shape, wanted_.extents);
  if (wanted_.shape != form::map && seen.size != wanted_.n) return false;
  return !mapped || !mapped->is_elementwise || mapped->shape == seen.shape;
}

bool arguments::take(const slot& next, const view& seen) {
  if (seen.whole != nullptr && seen.whole->owner != session_.p) return false;
  if (!seen.suits_kernels || (next.type && next.type != seen.type)) return false;

  const bool is_elementwise = next.mode == access::none || (!next.type && wanted_.shape == form::map);
  if (is_elementwise && !fits_loop(seen)) return false;
  const bool has_output = wanted_.shape == form::map || wanted_.shape == form::along;
  if (is_elementwise ? !mapped || !mapped->is_elementwise : !mapped && has_output) {
    const bool has_chosen_memory = seen.whole != nullptr && !seen.whole->borrowed;
    mapped = model{seen.shape, has_chosen_memory ? seen.kind() : memory::cached, is_elementwise};
  }

  if (seen.kind() == memory::device && wanted_.where == kernels::placement::cpu && session_.p->has_cached_memory()) {
    throw kernels::argument_error(
        fmt::format("{} is in device memory, which the cores cannot reach; leave out where, or use Runtime.copy",
                    subject_of(next)));
  }
  needs_gpu_ = needs_gpu_ || seen.kind() == memory::device;
  reads_plain_memory_ = reads_plain_memory_ || (seen.whole == nullptr && next.mode <= access::read);
  claimed.add(seen);
  if (next.type) {
    converted.emplace_back(seen.for_kernel());
  } else {
    output = seen.for_kernel();
  }
  return true;
}

}  // namespace tandem::python
