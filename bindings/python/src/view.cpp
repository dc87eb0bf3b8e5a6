#include "view.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>

namespace tandem::python {
namespace {

using kernels::number_type;

// In the order of number_type.
constexpr std::array dtype_names{"bool",   "int8",   "int16",   "int32",   "int64",   "uint8",     "uint16",
                                 "uint32", "uint64", "float16", "float32", "float64", "complex64", "complex128"};
// In the order of memory.
constexpr std::array<std::string_view, 3> memory_names{"shared", "device", "cached"};

std::optional<number_type> type_of(nb::handle dtype) {
  static const nb::handle types = [] {
    nb::dict numbered;
    for (std::size_t each = 0; each < dtype_names.size(); ++each) numbered[dtype_of(number_type(each))] = each;
    return numbered.release();
  }();
  const nb::handle found = PyDict_GetItem(types.ptr(), dtype.ptr());
  return found ? std::optional(number_type(nb::cast<int>(found))) : std::nullopt;
}

}  // namespace

view::view(nb::object ndarray, std::shared_ptr<allocation> part_of)
    : elements(std::move(ndarray)), whole(std::move(part_of)), type(type_of(elements.attr("dtype"))) {
  Py_buffer layout;
  if (PyObject_GetBuffer(elements.ptr(), &layout, PyBUF_STRIDES) != 0) throw nb::python_error();
  bytes = {static_cast<std::byte*>(layout.buf), static_cast<std::size_t>(layout.len)};
  shape.assign(layout.shape, layout.shape + layout.ndim);
  size = layout.len == 0 ? 0 : layout.len / layout.itemsize;
  suits_kernels = type && PyBuffer_IsContiguous(&layout, 'C') != 0 &&
                  (size == 0 || reinterpret_cast<std::uintptr_t>(layout.buf) % kernels::alignment_of(*type) == 0);
  writable = layout.readonly == 0;
  PyBuffer_Release(&layout);
}

std::span<std::byte> view::exposed_part() const {
  if (whole == nullptr) return bytes;
  std::byte *const begin = bytes.data(), *const end = begin + bytes.size();
  std::byte *first = end, *last = begin;
  for (const std::span<std::byte> each : whole->exposed) {
    std::byte *const from = std::max(each.data(), begin), *const to = std::min(each.data() + each.size(), end);
    if (from >= to) continue;
    first = std::min(first, from);
    last = std::max(last, to);
  }
  return first < last ? std::span(first, last) : std::span<std::byte>();
}

std::string_view name_of(memory kind) { return memory_names[static_cast<std::size_t>(kind)]; }

memory memory_named(std::string_view name) {
  return static_cast<memory>(std::ranges::find(memory_names, name) - memory_names.begin());
}

nb::handle numpy() {
  static const nb::handle module = nb::module_::import_("numpy").release();
  return module;
}

nb::object dtype_of(number_type type) {
  static std::array<nb::handle, dtype_names.size()> made;  // guarded by the GIL
  const auto index = static_cast<std::size_t>(type);
  if (!made[index]) made[index] = numpy().attr("dtype")(dtype_names[index]).release();
  return nb::borrow(made[index]);
}

nb::object bytes_owned_by(const nb::capsule& owner, std::span<std::byte> bytes) {
  return nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()}, owner).cast();
}

nb::object as_ndarray(buffer<std::byte> allocated) {
  auto* const memory = new buffer(std::move(allocated));
  const auto destroy = [](void* doomed) noexcept {
    const without_gil unlocked;  // freeing a GPU's memory can take a lease
    delete static_cast<buffer<std::byte>*>(doomed);
  };
  return bytes_owned_by(nb::capsule(memory, destroy), kernels::bytes_of(*memory));
}

nb::object as_ndarray(buffer<std::byte> shared, nb::object owner) {
  const std::span<std::byte> bytes = shared;
  return as_ndarray(bytes, std::make_shared<buffer<std::byte>>(std::move(shared)), std::move(owner));
}

nb::object as_ndarray(std::span<std::byte> bytes, std::shared_ptr<const void> claim, nb::object owner) {
  struct registration {
    kept owner;
    std::shared_ptr<const void> claim;
  };
  auto* const lent = new registration{keep(std::move(owner)), std::move(claim)};
  const auto destroy = [](void* doomed) noexcept {
    destroy_outside_tasks([doomed] { delete static_cast<registration*>(doomed); });
  };
  return bytes_owned_by(nb::capsule(lent, destroy), bytes);
}

}  // namespace tandem::python
