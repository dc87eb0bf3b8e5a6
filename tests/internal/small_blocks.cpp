// The reuse of small blocks of shared memory.
#include "runtime/address_space.hpp"

#include <doctest/doctest.h>

#include <cstring>
#include <thread>
#include <vector>

using tandem::detail::address_space;

TEST_CASE("a small block is reused only for its own size, and for an alignment that it has") {
  address_space space;
  space.allocate_pooled(16, 16);
  void* const block = space.allocate_pooled(40, 8);
  space.deallocate_pooled(block, 40);
  CHECK(space.allocate_pooled(64, 8) != block);
  CHECK(reinterpret_cast<std::uintptr_t>(space.allocate_pooled(48, 256)) % 256 == 0);
  CHECK(space.allocate_pooled(48, 16) == block);
  CHECK(space.allocate_pooled(48, 16) != block);

  void* const aligned = space.allocate_pooled(32, 32);
  space.deallocate_pooled(aligned, 32);
  CHECK(space.allocate_pooled(32, 32) == aligned);
}

TEST_CASE("small blocks that have come back make room for a large one before any more memory is mapped") {
  constexpr std::size_t small = 512, large = std::size_t{2} << 20;
  address_space space;
  std::vector<char*> blocks(14'000);  // leaves less than a large one of the first arena
  for (char*& each : blocks) each = static_cast<char*>(space.allocate_pooled(small, 16));
  for (char* const each : blocks) space.deallocate_pooled(each, small);
  CHECK(space.allocate_pooled(large, 16) == blocks.front());
}

TEST_CASE("threads that take small blocks and give back each other's never have the same one") {
  constexpr std::size_t bytes = 32;
  address_space space;
  std::atomic<unsigned char*> passed{nullptr};
  std::atomic<int> overwritten{0};
  {
    std::vector<std::jthread> threads(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (int round = 0; round < 20'000; ++round) {
          auto* const own = static_cast<unsigned char*>(space.allocate_pooled(bytes, 16));
          std::memset(own, 4 * round + thread, bytes);
          unsigned char* const other = passed.exchange(own);
          if (other == own || (other != nullptr && std::memcmp(other, other + 1, bytes - 1) != 0)) ++overwritten;
          if (other != nullptr) space.deallocate_pooled(other, bytes);
        }
      });
    }
  }
  CHECK(overwritten == 0);
}
