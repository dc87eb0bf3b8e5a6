// Ordinary launches: one step, run by many more teams than stay resident.
#pragma once

#include "runtime/address_space.hpp"

#include <span>

namespace tandem::detail {

// Any thread may call it. Launches take turns, since each fills the device.
class launcher {
 public:
  launcher(backend& device, address_space& memory) : device_(device), memory_(memory) {}

  // Returns when all the teams have run the encoded step, with the reason if some failed.
  std::optional<std::string> run(std::span<const std::byte> step, unsigned teams, const gpu_kind&);

 private:
  struct host_part {
    gpu::failure_note note;
    std::byte step[gpu::payload_bytes];
  };

  backend& device_;
  address_space& memory_;
  std::mutex mutex_;
  owned_block host_memory_;  // both from the first launch on
  private_device_memory device_memory_;
};

}  // namespace tandem::detail
