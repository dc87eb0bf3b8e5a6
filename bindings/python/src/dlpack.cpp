#include "dlpack.hpp"

#include <string_view>
#include <utility>

namespace tandem::python {
namespace {

// How DLTensor begins, and so DLManagedTensor.
struct tensor_head {
  void* data;
  std::int32_t device_type, device_id;
};

// How DLManagedTensorVersioned begins, in version 1.
struct versioned_head {
  std::uint32_t major, minor;
  void* manager;
  void (*deleter)(versioned_head*);
  std::uint64_t flags;
  tensor_head tensor;
};

tensor_head& tensor_in(const nb::capsule& capsule) {
  std::string_view name = capsule.name() != nullptr ? capsule.name() : "";
  if (name.starts_with("used_")) name.remove_prefix(name.find('_') + 1);
  if (name == "dltensor") return *static_cast<tensor_head*>(capsule.data());
  auto* const versioned = static_cast<versioned_head*>(capsule.data());
  if (name != "dltensor_versioned" || versioned->major != 1)
    throw nb::buffer_error("its capsule is not of DLPack 0 or 1");
  return versioned->tensor;
}

}  // namespace

dlpack_device relabel(const nb::capsule& capsule, dlpack_device device) {
  tensor_head& tensor = tensor_in(capsule);
  return {std::exchange(tensor.device_type, device.first), std::exchange(tensor.device_id, device.second)};
}

}  // namespace tandem::python
