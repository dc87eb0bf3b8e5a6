// Where a graph's packed arguments have the cached buffers that its tasks view. The GPU's copy of a buffer may move
// between replays, and the arguments must then be packed again.
#pragma once

#include <tandem/detail/core.hpp>

#include <algorithm>
#include <vector>

namespace tandem::detail {

// A null cache stands for the host's addresses, which are the first places.
class cached_places {
 public:
  cached_places() = default;
  // Takes an address in each buffer.
  explicit cached_places(const std::vector<const void*>& addresses) : addresses_(addresses), places_(addresses) {}

  bool have_moved(const device_cache* cache) const noexcept {
    return !std::ranges::equal(addresses_, places_, {}, place_in{cache});
  }
  void update(const device_cache* cache) noexcept {
    std::ranges::transform(addresses_, places_.begin(), place_in{cache});
  }

 private:
  struct place_in {
    const device_cache* cache;
    const void* operator()(const void* address) const {
      return cache != nullptr ? on_device(*cache, address) : address;
    }
  };

  std::vector<const void*> addresses_, places_;
};

}  // namespace tandem::detail
