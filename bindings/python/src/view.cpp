#include "view.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

namespace tandem::python {
namespace {

using kernels::number_type;

// In the order of number_type.
constexpr std::array dtype_names{"bool",   "int8",   "int16",  "int32",   "int64",  "uint8",
                                 "uint16", "uint32", "uint64", "float32", "float64"};

std::optional<number_type> type_of(nb::handle dtype) {
  static const nb::handle types = [] {
    nb::dict numbered;
    for (std::size_t each = 0; each < dtype_names.size(); ++each) numbered[dtype_of(number_type(each))] = each;
    return numbered.release();
  }();
  const nb::handle found = PyDict_GetItem(types.ptr(), dtype.ptr());
  return found ? std::optional(number_type(nb::cast<int>(found))) : std::nullopt;
}

nb::object bytes_owned_by(const nb::capsule& owner, std::span<std::byte> bytes) {
  return nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()}, owner).cast();
}

}  // namespace

view::view(nb::object ndarray, bool is_borrowed, const session* its_owner)
    : elements(std::move(ndarray)), borrowed(is_borrowed), owner(its_owner) {
  Py_buffer layout;
  if (PyObject_GetBuffer(elements.ptr(), &layout, PyBUF_STRIDES) != 0) throw nb::python_error();
  bytes = {static_cast<std::byte*>(layout.buf), static_cast<std::size_t>(layout.len)};
  size = layout.len == 0 ? 0 : layout.len / layout.itemsize;
  contiguous = PyBuffer_IsContiguous(&layout, 'C') != 0;
  writable = layout.readonly == 0;
  PyBuffer_Release(&layout);
  type = type_of(elements.attr("dtype"));
}

nb::handle numpy() {
  static const nb::handle module = nb::module_::import_("numpy").release();
  return module;
}

nb::object dtype_of(number_type type) { return numpy().attr("dtype")(dtype_names[static_cast<std::size_t>(type)]); }

nb::object as_ndarray(buffer<std::byte> allocated) {
  auto* const memory = new buffer(std::move(allocated));
  const auto destroy = [](void* doomed) noexcept {
    const without_gil unlocked;  // freeing a GPU's memory can take a lease
    delete static_cast<buffer<std::byte>*>(doomed);
  };
  return bytes_owned_by(nb::capsule(memory, destroy), *memory);
}

nb::object as_ndarray(buffer<std::byte> shared, nb::object owner) {
  struct loan {
    kept owner;
    buffer<std::byte> memory;
  };
  auto* const lent = new loan{keep(std::move(owner)), std::move(shared)};
  const auto destroy = [](void* doomed) noexcept {
    destroy_outside_tasks([doomed] { delete static_cast<loan*>(doomed); });
  };
  return bytes_owned_by(nb::capsule(lent, destroy), lent->memory);
}

}  // namespace tandem::python
