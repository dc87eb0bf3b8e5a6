#include "runtime/launcher.hpp"

#include <algorithm>

namespace tandem::detail {

std::optional<std::string> launcher::run(std::span<const std::byte> step, unsigned teams, const gpu_kind& kind) {
  const std::lock_guard lock(mutex_);
  if (!host_memory_) host_memory_ = own_shared(memory_, sizeof(host_part), gpu::line_bytes);
  if (!device_memory_) device_memory_ = allocate_private(device_, sizeof(gpu::device_block));
  auto& host = *static_cast<host_part*>(host_memory_.get());
  std::ranges::copy(step, host.step);

  gpu::lease terms{};
  terms.device = static_cast<gpu::device_block*>(device_memory_.get());
  terms.notes = &host.note;
  terms.workers = teams;
  terms.heavy = kind.heavy;
  terms.only_step = host.step;
  terms.only_step_bytes = static_cast<unsigned>(step.size());
  const bool fits = kind.wire_size <= sizeof(gpu::launch_wire) && kind.alignment <= alignof(gpu::launch_wire);
  if (kind.launch_symbol != nullptr && fits) terms.only_kernel = kind.launch_symbol();
  device_.run_once(terms);

  if (!std::exchange(host.note.written, false)) return std::nullopt;
  device_memory_.reset();  // it has counted the failures, and the next launch needs it zeroed
  return host.note.text;
}

}  // namespace tandem::detail
