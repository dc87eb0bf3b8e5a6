// The memory that a device can reach: arenas of shared memory, ranges that the application shares, device memory.
// Host memory is pinned only once a device is attached, and keeps its address when that happens.
// What the device cannot see at that address stays out of its reach.
#pragma once

#include "runtime/backend.hpp"
#include "runtime/fork_generation.hpp"
#include "runtime/free_list.hpp"
#include "runtime/small_blocks.hpp"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>

namespace tandem::detail {

enum class reach : std::uint8_t { host_only, both, device_only };

// Any thread may call any member.
class address_space {
 public:
  address_space() = default;
  address_space(const address_space&) = delete;
  address_space& operator=(const address_space&) = delete;
  ~address_space();

  // In the child of a fork, the parent's space gives nothing out and takes nothing back.
  bool is_inherited() const { return origin_.is_inherited(); }

  // Pins what exists and, from now on, what is added. Nothing changes if that fails.
  void attach(std::shared_ptr<backend> device);

  // Needs an attached device, which lives as long as this does.
  backend& device() const { return *device_; }

  enum class contents : std::uint8_t { anything, zeroes };
  void* allocate_shared(std::size_t bytes, std::size_t alignment, contents);
  // Zeroed, and needs an attached device. A small block comes from a pool, and takes no call of the driver's that waits
  // for a lease.
  void* allocate_on_device(std::size_t bytes);
  // Takes back any kind, given the size that was asked for.
  void deallocate(const void* data, std::size_t bytes) noexcept;
  // For shared memory that is given back often, which the second does sooner. Its contents may be anything.
  void* allocate_pooled(std::size_t bytes, std::size_t alignment);
  void deallocate_pooled(void* data, std::size_t bytes) noexcept;

  void share(const void* data, std::size_t bytes);
  void unshare(const void* data) noexcept;

  // Memory on the device that another library owns. Ranges may overlap, and each is removed as it was added.
  void add_foreign(const void* data, std::size_t bytes);
  void remove_foreign(const void* data, std::size_t bytes) noexcept;

  // Whether the address is in memory that this space gives out, and so knows the end of.
  bool has_allocated(std::uintptr_t address) const;
  reach reach_of(std::uintptr_t begin, std::uintptr_t end) const;

  // A region that the device reached when it was looked up.
  struct window {
    const address_space* space;
    std::uint64_t as_of;
    std::uintptr_t begin;
    std::size_t bytes;
  };
  // Has no bytes if the device does not reach the address.
  window window_around(std::uintptr_t address) const;
  bool still_has(const window& seen) const { return seen.space == this && seen.as_of == removals(); }
  // Grows whenever memory leaves the reach of any device.
  static std::uint64_t removals() { return regions_removed.load(relaxed); }

  // Between any two kinds of memory.
  void copy(void* to, const void* from, std::size_t bytes) const;

 private:
  enum class origin : std::uint8_t { arena, own_mapping, application, device, device_arena };
  enum class mapping : std::uint8_t { none, pinned, by_device };

  struct region {
    std::uintptr_t end;
    origin source;
    mapping mapped = mapping::none;
    std::size_t sharers = 0;
  };
  using region_map = std::map<std::uintptr_t, region>;

  struct device_arena {
    free_list space;
    std::size_t blocks = 0;  // that are in use
  };

  void* take_from_device(std::size_t bytes);
  void* take_from_device_arena(std::size_t bytes);
  std::uintptr_t take_from_arena(std::size_t bytes, std::size_t alignment);
  std::uintptr_t map_region(std::size_t bytes, origin);
  void* adopt_from_device(void* data, std::size_t bytes, origin);
  void add_region(std::uintptr_t begin, std::size_t bytes, origin, mapping = mapping::none);
  bool out_of_reach(const region& place) const { return device_ && place.mapped == mapping::none; }
  bool is_pooled(std::size_t bytes) const { return bytes <= small_blocks::largest && !has_unreachable_arena_; }
  bool device_has_failed() const;
  void remove_region(region_map::iterator) noexcept;

  // In the whole process. That outdates all that threads remember.
  static inline std::atomic<std::uint64_t> regions_removed{0};

  const fork_generation origin_;
  relaxed_atomic<bool> has_unreachable_arena_;  // whose blocks may be in `pool_`, and must not be used again
  small_blocks pool_;
  mutable std::mutex mutex_;  // guards the rest
  std::shared_ptr<backend> device_;
  region_map regions_;
  std::multiset<std::pair<std::uintptr_t, std::uintptr_t>> foreign_;  // begin and end
  free_list arena_space_;
  std::map<std::uintptr_t, device_arena> device_arenas_;  // each is a region too
};

// Shared memory that the runtime itself holds.
struct shared_block_return {
  address_space* space = nullptr;
  std::size_t bytes = 0;
  void operator()(void* data) const noexcept { space->deallocate(data, bytes); }
};
using owned_block = std::unique_ptr<void, shared_block_return>;

inline owned_block own_shared(address_space& space, std::size_t bytes, std::size_t alignment) {
  return {space.allocate_shared(bytes, alignment, address_space::contents::zeroes), {&space, bytes}};
}

inline owned_block own_on_device(address_space& space, std::size_t bytes) {
  return {space.allocate_on_device(bytes), {&space, bytes}};
}

}  // namespace tandem::detail
