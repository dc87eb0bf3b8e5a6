#include "launches.hpp"

#include <fmt/format.h>
#include <nanobind/stl/string_view.h>

namespace tandem::python {
namespace {

using kernels::argument_error;
using kernels::form;
using kernels::placement;

placement placement_named(std::string_view where) {
  if (where == "anywhere") return placement::anywhere;
  if (where == "gpu") return placement::gpu;
  if (where == "cpu") return placement::cpu;
  throw argument_error(fmt::format("where is {:?}; the choices are anywhere, cpu, gpu", where));
}

const kernels::kernel& as_kernel(nb::handle given) {
  if (const kernels::kernel* const found = object_in<kernels::kernel>(given)) return *found;
  throw argument_error(
      fmt::format("kernel is of type {}, and must come from tandem.kernel; only submit takes functions",
                  nb::inst_name(given).c_str()));
}

std::size_t as_count(nb::handle given) {
  std::int64_t n = 0;
  if (!nb::try_cast(given, n)) {
    throw argument_error(
        fmt::format("n is of type {}, and must be the number of indices, below 2**63", nb::inst_name(given).c_str()));
  }
  if (n < 0) throw argument_error(fmt::format("n is {}, and cannot be negative", n));
  return n;
}

}  // namespace

any_task for_each(session& self, nb::handle n, nb::handle kernel, const nb::args& given, std::string_view where,
                  std::string_view name, nb::handle after) {
  const std::size_t count = as_count(n);
  const kernels::kernel& body = as_kernel(kernel);
  arguments bound(self, body, given);
  const kernels::call call{.shape = form::for_each, .n = count, .where = placement_named(where)};
  return self.submit(body, call, bound, policy_of(name, after));
}

any_task reduce(session& self, nb::handle n, nb::handle kernel, const nb::args& given, std::string_view combine,
                nb::handle identity, std::string_view where, std::string_view name, nb::handle after) {
  const std::size_t count = as_count(n);
  const kernels::kernel& body = as_kernel(kernel);
  arguments bound(self, body, given);
  const auto start = identity.is_none() ? kernels::number() : number_from(identity);
  if (!start) throw argument_error(fmt::format("identity is {}, and must be a number", text_of(nb::repr(identity))));
  const kernels::call call{
      .shape = form::reduce, .n = count, .where = placement_named(where), .combine = combine, .identity = *start};
  return self.submit(body, call, bound, policy_of(name, after));
}

nb::object map(nb::pointer_and_handle<session> self, nb::handle kernel, const nb::args& given, nb::object out,
               std::string_view where, std::string_view name, nb::handle after) {
  const kernels::kernel& body = as_kernel(kernel);
  arguments bound(*self.p, body, given);
  kernels::call call{.shape = form::map, .arguments = bound.converted, .where = placement_named(where)};
  if (out.is_none()) {
    if (!bound.mapped) throw argument_error(fmt::format("map of kernel \"{}\" needs an array, or out", body.name()));
    call.n = nb::cast<std::size_t>(bound.mapped.attr("size"));
    const auto type = self.p->build(body, call);
    if (!type) throw argument_error(fmt::format("kernel \"{}\" returns nothing to map; use for_each", body.name()));
    out = call_method(self.h, "_zeros_like", bound.mapped, dtype_of(*type));
  }
  call.output = bound.add_output(out);
  call.n = call.output.size;
  self.p->submit(body, call, bound, policy_of(name, after));
  return out;
}

nb::object submit(nb::pointer_and_handle<session> self, nb::handle function, const nb::args& given,
                  std::string_view where, std::string_view name, nb::handle after) {
  const kernels::call call{.shape = form::single, .where = placement_named(where)};
  if (object_in<kernels::kernel>(function) == nullptr) {
    if (call.where == placement::gpu)
      throw argument_error("a Python function cannot run on the GPU; use tandem.kernel");
    return call_method(self.h, "_submit_function", function, given, name, after);
  }
  const kernels::kernel& body = as_kernel(function);
  arguments bound(*self.p, body, given);
  return nb::cast(self.p->submit(body, call, bound, policy_of(name, after)));
}

}  // namespace tandem::python
