#include "runtime/address_space.hpp"

#include "runtime/retry_on_oom.hpp"
#include "runtime/sync.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <tandem/detail/call.hpp>

#include <algorithm>
#include <array>
#include <cstring>

namespace tandem::detail {
namespace {

// Pinning costs about half a millisecond a MiB, and unpinning waits for a lease, so small buffers share arenas.
constexpr std::size_t arena_bytes = std::size_t{8} << 20;
constexpr std::size_t largest_in_arena = arena_bytes / 4;
constexpr std::size_t granule = small_blocks::granule;
constexpr std::size_t device_granule = 256;                // the alignment that the vendors' allocators give
constexpr std::size_t device_page = std::size_t{2} << 20;  // what CUDA maps at a time
constexpr std::size_t largest_alignment = 4096;

std::uintptr_t address(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }
void* pointer(std::uintptr_t at) { return reinterpret_cast<void*>(at); }
std::size_t size_in_arena(std::size_t bytes) { return round_up(std::max(bytes, granule), granule); }

template <class Map>
auto region_at(Map& regions, std::uintptr_t at) {
  const auto next = regions.upper_bound(at);
  return next != regions.begin() && at < std::prev(next)->second.end ? std::prev(next) : regions.end();
}

// Every view of a GPU task is looked up, so each thread remembers its last few regions.
struct remembered_regions {
  struct entry {
    std::uintptr_t begin, end;
    reach kind;
  };
  const address_space* space;
  std::uint64_t as_of;
  std::array<entry, 8> entries;
  unsigned next;
};
thread_local constinit remembered_regions remembered{};

}  // namespace

address_space::~address_space() {
  while (!regions_.empty()) remove_region(regions_.begin());
}

void address_space::attach(std::shared_ptr<backend> device) {
  const std::lock_guard lock(mutex_);
  try {
    for (auto& [begin, place] : regions_) {
      try {
        if (device->pin(pointer(begin), place.end - begin)) place.mapped = mapping::pinned;
      } catch (const error&) {
        if (place.source != origin::application) throw;  // otherwise that range alone is out of the device's reach
      }
    }
  } catch (...) {
    for (auto& [begin, place] : regions_) {
      if (std::exchange(place.mapped, mapping::none) == mapping::pinned) device->unpin(pointer(begin));
    }
    throw;
  }
  device_ = std::move(device);
  if (std::ranges::none_of(regions_, [&](const auto& each) { return out_of_reach(each.second); })) return;
  arena_space_ = {};  // whatever is allocated from now on must be reachable
  has_unreachable_arena_ = true;
  regions_removed.fetch_add(1, relaxed);
}

bool address_space::device_has_failed() const {
  return retry_on_oom([&] { return device_->fault().has_value(); });
}

void address_space::add_region(std::uintptr_t begin, std::size_t bytes, origin source, mapping mapped) {
  const auto added = regions_.emplace(begin, region{begin + bytes, source, mapped}).first;
  if (!out_of_reach(added->second)) return;
  try {
    if (!device_->pin(pointer(begin), bytes)) {
      throw error(
          "runtime::share cannot work here: this GPU's driver maps existing memory only at other addresses; "
          "use runtime::alloc or tandem::allocator");
    }
    added->second.mapped = mapping::pinned;
  } catch (...) {
    if (device_has_failed()) return;  // the cores can still use the memory
    regions_.erase(added);
    throw;
  }
}

void address_space::remove_region(region_map::iterator removed) noexcept {
  const auto [begin, place] = *removed;
  regions_.erase(removed);
  regions_removed.fetch_add(1, relaxed);
  if (place.mapped == mapping::by_device) return device_->release(pointer(begin));
  if (place.mapped == mapping::pinned) device_->unpin(pointer(begin));
  if (place.source != origin::application) munmap(pointer(begin), place.end - begin);
}

void* address_space::adopt_from_device(void* data, std::size_t bytes, origin source) {
  private_device_memory owner(data, {device_.get()});
  add_region(address(data), bytes, source, mapping::by_device);
  return owner.release();
}

std::uintptr_t address_space::map_region(std::size_t bytes, origin source) {
  if (void* const supplied = device_ ? device_->allocate_pinned(bytes) : nullptr) {
    return address(adopt_from_device(supplied, bytes, source));
  }
  void* const data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw error("out of memory");
  if (source == origin::own_mapping) madvise(data, bytes, MADV_HUGEPAGE);
  try {
    add_region(address(data), bytes, source);
  } catch (...) {
    munmap(data, bytes);
    throw;
  }
  return address(data);
}

void* address_space::allocate_shared(std::size_t bytes, std::size_t alignment, contents wanted) {
  if (alignment > largest_alignment) {
    throw error(fmt::format("shared memory aligns to at most {} bytes, not {}", largest_alignment, alignment));
  }
  origin_.refuse_if_inherited();
  try {
    std::unique_lock lock(mutex_);
    if (bytes > largest_in_arena) return pointer(map_region(bytes, origin::own_mapping));
    void* const data = pointer(take_from_arena(bytes, alignment));
    lock.unlock();
    return wanted == contents::zeroes ? std::memset(data, 0, bytes) : data;
  } catch (const error& cause) {
    throw error(fmt::format("cannot allocate {} bytes of shared memory: {}", bytes, cause.what()));
  }
}

std::uintptr_t address_space::take_from_arena(std::size_t bytes, std::size_t alignment) {
  for (bool may_drain = !has_unreachable_arena_;;) {
    if (const std::optional<std::uintptr_t> found = arena_space_.take(size_in_arena(bytes), alignment)) return *found;
    if (std::exchange(may_drain, false)) {
      pool_.drain(
          [&](void* block, std::size_t size) { retry_on_oom([&] { arena_space_.give(address(block), size); }); });
      continue;
    }
    const std::uintptr_t arena = map_region(arena_bytes, origin::arena);
    try {
      // The last granule stays out, so that no allocation spans two arenas that happen to touch.
      arena_space_.give(arena, arena_bytes - granule);
    } catch (...) {
      remove_region(regions_.find(arena));
      throw;
    }
  }
}

void* address_space::take_from_device(std::size_t bytes) {
  try {
    return adopt_from_device(device_->allocate(bytes), bytes, origin::device);
  } catch (const error&) {
    const auto release_if_unused = [&](const auto& arena) {
      if (arena.second.blocks == 0) remove_region(regions_.find(arena.first));
      return arena.second.blocks == 0;
    };
    if (std::erase_if(device_arenas_, release_if_unused) == 0) throw;
  }
  return adopt_from_device(device_->allocate(bytes), bytes, origin::device);
}

void* address_space::allocate_on_device(std::size_t bytes) {
  origin_.refuse_if_inherited();
  std::unique_lock lock(mutex_);
  const std::size_t rounded = round_up(bytes, device_granule);
  void* const data = bytes <= largest_in_arena ? take_from_device_arena(rounded) : nullptr;
  if (data == nullptr) return take_from_device(bytes);
  lock.unlock();
  owned_block taken(data, {this, bytes});
  device_->clear(data, rounded);
  return taken.release();
}

// Returns null if the device has no room for another arena.
void* address_space::take_from_device_arena(std::size_t bytes) {
  for (;;) {
    for (auto& [begin, arena] : device_arenas_) {
      const std::optional<std::uintptr_t> found = arena.space.take(bytes, device_granule);
      if (!found) continue;
      ++arena.blocks;
      return pointer(*found);
    }
    const std::size_t size = round_up(bytes * (arena_bytes / largest_in_arena), device_page);
    std::uintptr_t begin = 0;
    try {
      begin = address(adopt_from_device(device_->allocate(size), size, origin::device_arena));
    } catch (const error&) {
      return nullptr;
    }
    retry_on_oom([&] { device_arenas_[begin].space.give(begin, size); });
  }
}

void address_space::deallocate(const void* data, std::size_t bytes) noexcept {
  if (is_inherited()) return;
  const std::lock_guard lock(mutex_);
  const auto owner = region_at(regions_, address(data));
  if (owner->second.source == origin::device_arena) {
    device_arena& arena = device_arenas_.find(owner->first)->second;
    --arena.blocks;
    return retry_on_oom([&] { arena.space.give(address(data), round_up(bytes, device_granule)); });
  }
  if (owner->second.source != origin::arena) return remove_region(owner);
  if (out_of_reach(owner->second) && !device_has_failed()) return;
  retry_on_oom([&] { arena_space_.give(address(data), size_in_arena(bytes)); });
}

void* address_space::allocate_pooled(std::size_t bytes, std::size_t alignment) {
  origin_.refuse_if_inherited();
  void* const reused = is_pooled(bytes) ? pool_.take(size_in_arena(bytes), alignment) : nullptr;
  return reused != nullptr ? reused : allocate_shared(bytes, alignment, contents::anything);
}

void address_space::deallocate_pooled(void* data, std::size_t bytes) noexcept {
  if (is_inherited() || !is_pooled(bytes)) return deallocate(data, bytes);
  pool_.give(data, size_in_arena(bytes));
}

void address_space::share(const void* data, std::size_t bytes) {
  origin_.refuse_if_inherited();
  const std::uintptr_t begin = address(data);
  const std::lock_guard lock(mutex_);
  const auto around = region_at(regions_, begin);
  const auto next = regions_.upper_bound(begin);
  if (around != regions_.end() ? begin + bytes > around->second.end
                               : next != regions_.end() && next->first < begin + bytes) {
    throw error("runtime::share was given a range that partly overlaps one already shared; share the whole of it once");
  }
  if (around == regions_.end()) add_region(begin, bytes, origin::application);
  ++region_at(regions_, begin)->second.sharers;
}

void address_space::unshare(const void* data) noexcept {
  if (is_inherited()) return;
  const std::lock_guard lock(mutex_);
  const auto around = region_at(regions_, address(data));
  if (around == regions_.end() || around->second.source != origin::application) return;
  if (--around->second.sharers == 0) remove_region(around);
}

void address_space::add_foreign(const void* data, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  foreign_.emplace(address(data), address(data) + bytes);
}

void address_space::remove_foreign(const void* data, std::size_t bytes) noexcept {
  if (is_inherited()) return;
  const std::lock_guard lock(mutex_);
  foreign_.erase(foreign_.find({address(data), address(data) + bytes}));
}

bool address_space::has_allocated(std::uintptr_t address) const {
  const std::lock_guard lock(mutex_);
  const auto found = region_at(regions_, address);
  return found != regions_.end() && found->second.source != origin::application;
}

reach address_space::reach_of(std::uintptr_t begin, std::uintptr_t end) const {
  remembered_regions& mine = remembered;
  const std::uint64_t now = regions_removed.load(relaxed);
  if (mine.space != this || mine.as_of != now) mine = {this, now, {}, 0};
  for (const auto& each : mine.entries) {
    if (each.begin <= begin && end <= each.end) return each.kind;
  }

  origin_.refuse_if_inherited();
  const std::lock_guard lock(mutex_);
  const auto found = region_at(regions_, begin);
  const auto has_range = [=](const auto& each) { return each.first <= begin && end <= each.second; };
  if (found == regions_.end() && std::ranges::any_of(foreign_, has_range)) return reach::device_only;
  if (found == regions_.end() || end > found->second.end || out_of_reach(found->second)) return reach::host_only;
  const reach kind = found->second.source >= origin::device ? reach::device_only : reach::both;
  mine.entries[mine.next++ % mine.entries.size()] = {found->first, found->second.end, kind};
  return kind;
}

address_space::window address_space::window_around(std::uintptr_t address) const {
  if (reach_of(address, address + 1) == reach::host_only) return {};
  for (const auto& each : remembered.entries) {
    if (each.begin <= address && address < each.end) return {this, remembered.as_of, each.begin, each.end - each.begin};
  }
  return {};
}

void address_space::copy(void* to, const void* from, std::size_t bytes) const {
  if (bytes == 0) return;
  const auto on_device = [&](const void* data) {
    return reach_of(address(data), address(data) + bytes) == reach::device_only;
  };
  if (on_device(to) || on_device(from)) return device_->copy(to, from, bytes);
  std::memmove(to, from, bytes);
}

}  // namespace tandem::detail
