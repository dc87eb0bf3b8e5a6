// Which CPUs the process may use, and how many of them at once.
#pragma once

#include <sched.h>

#include <array>
#include <optional>
#include <span>
#include <string>

namespace tandem::detail {

class cpu_budget {
 public:
  using mask_type = std::array<cpu_set_t, 8>;  // 8,192 CPUs, the most that Linux can be built for

  // Reads the calling thread's affinity mask and its cgroup's quota. If OpenMP has bound the thread to one of its
  // places, the mask is that of all of them.
  cpu_budget();

  unsigned cpus() const { return cpus_; }
  const cpu_set_t* mask() const { return mask_.data(); }
  std::size_t mask_bytes() const { return sizeof mask_; }

  // The same with these CPUs taken out of the mask, unless that would leave none.
  cpu_budget without(std::span<const unsigned> taken) const;
  bool allows(unsigned cpu) const { return CPU_ISSET_S(cpu, sizeof mask_, mask_.data()); }

 private:
  void undo_openmp_binding();

  mask_type mask_{};
  unsigned cpus_ = 1;
};

// The tightest quota, in CPUs rounded up, on the cgroups that `membership` lists and on their ancestors.
std::optional<unsigned> cgroup_cpu_limit(const std::string& membership = "/proc/self/cgroup",
                                         const std::string& mount = "/sys/fs/cgroup");

}  // namespace tandem::detail
