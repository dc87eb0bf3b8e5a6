#include "arguments.hpp"

#include <fmt/format.h>
#include <nanobind/stl/string_view.h>

namespace tandem::python {
namespace {

PyTypeObject* numpy_type(const char* name) {
  return reinterpret_cast<PyTypeObject*>(nb::getattr(numpy(), name).release().ptr());
}

bool is_ndarray(nb::handle object) {
  static PyTypeObject* const type = numpy_type("ndarray");
  return PyObject_TypeCheck(object.ptr(), type) != 0;
}

bool is_numpy_scalar(nb::handle object) {
  static PyTypeObject* const type = numpy_type("generic");
  return PyObject_TypeCheck(object.ptr(), type) != 0;
}

std::optional<kernels::number> builtin_number(nb::handle given) {
  if (PyFloat_Check(given.ptr())) return PyFloat_AS_DOUBLE(given.ptr());
  if (PyBool_Check(given.ptr())) return given.is(Py_True);
  if (!PyLong_Check(given.ptr())) return std::nullopt;
  if (std::int64_t small = 0; nb::try_cast(given, small)) return small;
  if (std::uint64_t large = 0; nb::try_cast(given, large)) return large;
  return std::nullopt;
}

}  // namespace

std::optional<kernels::number> number_from(nb::handle given) {
  if (const auto plain = builtin_number(given)) return plain;
  return is_numpy_scalar(given) ? builtin_number(given.attr("item")()) : std::nullopt;
}

arguments::arguments(const session& caller, const kernels::kernel& kernel, const nb::args& given)
    : session_(caller), kernel_(kernel) {
  const std::span<const kernels::parameter> parameters = kernel.parameters();
  if (given.size() != parameters.size()) {
    std::vector<std::string_view> names;
    for (const kernels::parameter& each : parameters) names.push_back(each.name);
    throw kernels::argument_error(fmt::format(
        "kernel \"{}\" takes {} argument{} ({}), but was given {}{}", kernel.name(), names.size(),
        names.size() == 1 ? "" : "s", fmt::join(names, ", "), given.size(),
        given.size() < names.size() ? fmt::format(": \"{}\" is missing", names[given.size()]) : std::string()));
  }
  converted.reserve(parameters.size());
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const nb::handle object = PyTuple_GET_ITEM(given.ptr(), index);
    for (const kernels::field& field : parameters[index].fields) {
      const place at{parameters[index].name, field.name, parameters[index].mode == kernels::access::none};
      converted.push_back(field.name.empty() ? convert(object, at) : convert(member_of(object, at), at));
    }
  }
}

kernels::array arguments::add_output(nb::handle given) {
  const place at{"out", {}, false};
  const kernels::argument output = convert(given, at);
  if (!std::holds_alternative<kernels::array>(output)) refuse(at, "is a number, and must be an array");
  return std::get<kernels::array>(output);
}

kernels::argument arguments::convert(nb::handle given, place at) {
  if (const auto plain = builtin_number(given)) return *plain;
  if (const view* const own = object_in<view>(given)) return convert(given, *own, at);
  if (is_ndarray(given)) return convert(given, view(nb::borrow(given), true), at);
  if (const auto scalar = number_from(given)) return *scalar;
  if (PyLong_Check(given.ptr())) refuse(at, "does not fit in 64 bits");
  if (!nb::hasattr(given, "__dlpack__")) {
    refuse(at, fmt::format("is of type {}, and must be a number or an array", nb::inst_name(given).c_str()));
  }
  nb::object imported;
  try {
    imported = call_method(numpy(), "from_dlpack", given);
  } catch (const nb::python_error& why) {
    refuse(at, fmt::format("cannot be used in place ({}); copy it with Runtime.array", text_of(why.value())));
  }
  return convert(imported, at);
}

kernels::array arguments::convert(nb::handle given, const view& seen, place at) {
  if (seen.owner != nullptr && seen.owner != &session_) {
    refuse(at, "belongs to another Runtime; copy it with Runtime.array");
  }
  if (!seen.type) {
    refuse(at, fmt::format("has dtype {}, which no kernel takes; convert it with astype",
                           text_of(seen.elements.attr("dtype"))));
  }
  if (!seen.contiguous) refuse(at, "is strided, and must be C-contiguous; copy it with Runtime.array");
  if (reinterpret_cast<std::uintptr_t>(seen.bytes.data()) % kernels::size_of(*seen.type) != 0) {
    refuse(at, "is not aligned to its elements; copy it with Runtime.array");
  }
  if (seen.borrowed) borrowed.push_back(keep(seen.elements));
  if (!mapped || (at.is_value && !mapped_is_value_)) mapped = nb::borrow(given), mapped_is_value_ = at.is_value;
  return {.type = *seen.type, .data = seen.bytes.data(), .size = seen.size, .writable = seen.writable};
}

nb::object arguments::member_of(nb::handle record, place at) const {
  try {
    return call_method(record, "__getitem__", at.field);
  } catch (const nb::python_error& why) {
    if (!why.matches(PyExc_Exception)) throw;
    refuse(at, fmt::format("is missing from the {} that was given; pass Columns or a dict with that field",
                           nb::inst_name(record).c_str()));
  }
}

void arguments::refuse(place at, std::string_view why) const {
  throw kernels::argument_error(fmt::format(R"(argument "{}{}{}" of kernel "{}" {})", at.parameter,
                                            at.field.empty() ? "" : ".", at.field, kernel_.name(), why));
}

}  // namespace tandem::python
