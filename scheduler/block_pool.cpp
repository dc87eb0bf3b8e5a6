#include "scheduler/block_pool.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <vector>

namespace tandem::detail {
namespace {

struct alignas(cache_line) warehouse {
  spin_lock lock;
  std::vector<void*> blocks;  // has room for every block ever made, so handing back cannot fail
  std::vector<void*> slabs;   // for leak checkers, which do not take a tagged address for a pointer
};

// Never destroyed: a static task<R> may give its block back after everything else is gone.
warehouse& warehouse_for(unsigned size_class) {
  static auto* const all = new std::array<warehouse, block_pool::classes>;
  return (*all)[size_class];
}

}  // namespace

void block_pool::add_slab(unsigned size_class) {
  warehouse& store = warehouse_for(size_class);
  const std::size_t total = (store.slabs.size() + 1) * slab_blocks;
  if (store.blocks.capacity() < total) store.blocks.reserve(2 * total);
  if (store.slabs.capacity() == store.slabs.size()) store.slabs.reserve(2 * store.slabs.size() + 1);
  const std::size_t index = slabs_made_.fetch_add(1, relaxed);
  if (index >= slabs_.size()) throw std::bad_alloc();

  const std::size_t bytes = bytes_in(size_class) * slab_blocks;
  void* const slab = std::memset(::operator new(bytes, std::align_val_t{2 * cache_line}), 0, bytes);
  store.slabs.push_back(slab);
  slabs_[index] = reinterpret_cast<std::uintptr_t>(slab) + size_class;
  for (std::size_t number = (index + 1) * slab_blocks; number-- > index * slab_blocks;) {
    void* const block = store.blocks.emplace_back(numbered(static_cast<std::uint32_t>(number)));
    static_cast<std::uint64_t*>(block)[1] = number << number_shift;
  }
}

void block_pool::open_shelves() noexcept {
  struct closer {
    ~closer() {
      for (unsigned size_class = 0; size_class < classes; ++size_class)
        hand_back(size_class, shelves_[size_class].count);
    }
  };
  static thread_local const closer at_thread_exit;
  for (shelf& each : shelves_) each.capacity = each.blocks.size();
}

[[gnu::noinline]] void block_pool::restock(unsigned size_class) {
  shelf& mine = shelves_[size_class];
  if (mine.capacity == 0) open_shelves();
  warehouse& store = warehouse_for(size_class);
  {
    const std::lock_guard lock(store.lock);
    if (store.blocks.size() < bundle) add_slab(size_class);
    std::copy(store.blocks.end() - bundle, store.blocks.end(), mine.blocks.begin());
    store.blocks.resize(store.blocks.size() - bundle);
  }
  mine.count = bundle;
  for (std::size_t i = 1; i <= look_ahead; ++i) prefetch(mine.blocks[bundle - i], size_class);
}

[[gnu::noinline]] void block_pool::make_room(unsigned size_class) noexcept {
  if (shelves_[size_class].capacity == 0) return open_shelves();
  hand_back(size_class, bundle);
}

void block_pool::hand_back(unsigned size_class, std::size_t count) noexcept {
  shelf& mine = shelves_[size_class];
  mine.count -= count;
  warehouse& store = warehouse_for(size_class);
  const std::lock_guard lock(store.lock);
  store.blocks.insert(store.blocks.end(), mine.blocks.data() + mine.count, mine.blocks.data() + mine.count + count);
}

}  // namespace tandem::detail
