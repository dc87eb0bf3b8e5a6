// Launches that have no ring: one step run by many more teams than stay resident, or a program.
#pragma once

#include "runtime/address_space.hpp"

#include <tandem/gpu/program.hpp>

#include <span>

namespace tandem::detail {

// Any thread may call it. Launches take turns, since each fills the device.
class launcher {
 public:
  struct failure {
    std::string why;
    gpu::failure_place where;
  };

  launcher(backend& device, address_space& memory) : device_(device), memory_(memory) {}

  // Returns when all the teams have run the encoded step.
  std::optional<failure> run(std::span<const std::byte> step, unsigned teams, const gpu_kind&);
  // Returns when the program has run, over as many leases as that takes. Both arguments are in device memory.
  std::optional<failure> run(std::span<const gpu::program_batch> program, gpu::word* marks);

 private:
  struct host_part {
    gpu::failure_note note;
    std::byte step[gpu::payload_bytes];
  };

  host_part& host() { return *static_cast<host_part*>(host_memory_.get()); }
  gpu::lease prepare();
  // Clears the device's counters, and returns what they were.
  gpu::lease_counters take_counters();
  std::optional<failure> take_failure(const gpu::lease_counters&);

  backend& device_;
  address_space& memory_;
  std::mutex mutex_;
  owned_block host_memory_;  // both from the first launch on
  private_device_memory device_memory_;
  gpu::word programs_run_ = 0;
};

}  // namespace tandem::detail
