#include "scheduler/block_pool.hpp"

#include <pthread.h>
#include <tandem/error.hpp>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

namespace tandem::detail {
namespace {

struct alignas(cache_line) warehouse {
  spin_lock lock;
  std::vector<void*> blocks;  // has room for every block ever made, so handing back cannot fail
  std::vector<void*> slabs;   // for leak checkers, which do not take a tagged address for a pointer
};

constexpr std::align_val_t slab_alignment{2 * cache_line};

// Not destroyed at exit: a static task<R> may give its block back after everything else is gone.
std::array<warehouse, block_pool::classes>* warehouses = nullptr;
// A thread_local with a destructor would keep the library loaded for as long as any thread that has used it lives.
pthread_key_t at_thread_exit;

warehouse& warehouse_for(unsigned size_class) { return (*warehouses)[size_class]; }

}  // namespace

void block_pool::open() {
  if (warehouses != nullptr) return;
  auto made = std::make_unique<std::array<warehouse, classes>>();
  if (pthread_key_create(&at_thread_exit, close_shelves) != 0) {
    throw error("the process has used up its keys for thread-specific data, and Tandem needs one");
  }
  warehouses = made.release();
}

void block_pool::close() noexcept {
  pthread_key_delete(at_thread_exit);
  for (const warehouse& store : *warehouses) {
    for (void* const slab : store.slabs) ::operator delete(slab, slab_alignment);
  }
  delete warehouses;
}

void block_pool::lock_all() noexcept {
  for (warehouse& store : *warehouses) store.lock.lock();
}

void block_pool::unlock_all() noexcept {
  for (warehouse& store : *warehouses) store.lock.unlock();
}

char* block_pool::nth_slab(unsigned size_class, std::size_t n) {
  warehouse& store = warehouse_for(size_class);
  const std::lock_guard lock(store.lock);
  return n < store.slabs.size() ? static_cast<char*>(store.slabs[n]) : nullptr;
}

void block_pool::add_slab(unsigned size_class) {
  warehouse& store = warehouse_for(size_class);
  const std::size_t total = (store.slabs.size() + 1) * slab_blocks;
  if (store.blocks.capacity() < total) store.blocks.reserve(2 * total);
  if (store.slabs.capacity() == store.slabs.size()) store.slabs.reserve(2 * store.slabs.size() + 1);

  const std::size_t bytes = bytes_in(size_class) * slab_blocks;
  void* const slab = std::memset(::operator new(bytes, slab_alignment), 0, bytes);
  const std::size_t index = slabs_made_.fetch_add(1, relaxed);
  if (index >= slabs_.size()) {
    ::operator delete(slab, slab_alignment);
    throw std::bad_alloc();
  }
  store.slabs.push_back(slab);
  slabs_[index] = reinterpret_cast<std::uintptr_t>(slab) + size_class;
  for (std::size_t number = (index + 1) * slab_blocks; number-- > index * slab_blocks;) {
    void* const block = store.blocks.emplace_back(numbered(static_cast<std::uint32_t>(number)));
    static_cast<std::uint64_t*>(block)[1] = number << number_shift;
  }
}

void block_pool::open_shelves() noexcept {
  pthread_setspecific(at_thread_exit, &shelves_);
  for (shelf& each : shelves_) each.capacity = each.blocks.size();
}

void block_pool::close_shelves(void*) noexcept {
  for (unsigned size_class = 0; size_class < classes; ++size_class) {
    hand_back(size_class, shelves_[size_class].count);
    shelves_[size_class].capacity = 0;
  }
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
