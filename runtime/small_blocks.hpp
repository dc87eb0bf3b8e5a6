// Small blocks of an arena that have been given back, kept by size for the next to ask. A task with a list of views has
// one, which its submitter takes and a worker gives back, and under one mutex those two would put each other to sleep.
//
// Invariant: givers only push, and a taker moves the whole stack to its own list. So no pop can meet a reused block.
#pragma once

#include "runtime/sync.hpp"

#include <array>
#include <mutex>

namespace tandem::detail {

// Any thread may call any member. Sizes are multiples of the granule, to which the blocks are aligned.
class small_blocks {
 public:
  static constexpr std::size_t granule = 16, largest = 512;

  // Null if there is none, or the next is not so aligned.
  void* take(std::size_t bytes, std::size_t alignment = granule) {
    lists& of = lists_[bytes / granule - 1];
    const std::lock_guard guard(of.lock);
    if (of.ready == nullptr) of.ready = of.given.exchange(nullptr, acquire);  // pairs with give()
    link* const taken = of.ready;
    if (taken == nullptr || (reinterpret_cast<std::uintptr_t>(taken) & (alignment - 1)) != 0) return nullptr;
    of.ready = taken->next;
    __builtin_prefetch(of.ready, 1);
    return taken;
  }

  void give(void* block, std::size_t bytes) {
    std::atomic<link*>& given = lists_[bytes / granule - 1].given;
    link* const added = ::new (block) link{given.load(relaxed)};
    while (!given.compare_exchange_weak(added->next, added, release, relaxed)) {}
  }

  // Takes the blocks that are there, and calls use(block, bytes) for each.
  template <class Use>
  void drain(Use use) {
    for (std::size_t bytes = granule; bytes <= largest; bytes += granule) {
      while (void* const block = take(bytes)) use(block, bytes);
    }
  }

 private:
  struct link {
    link* next;
  };
  struct lists {
    alignas(cache_line) std::atomic<link*> given{nullptr};
    alignas(cache_line) spin_lock lock;  // guards the next
    link* ready = nullptr;
  };

  std::array<lists, largest / granule> lists_;
};

}  // namespace tandem::detail
