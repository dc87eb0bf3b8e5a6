// Best-fit allocation of address ranges. It keeps its books apart from the memory, which a device may be reading.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace tandem::detail {

class free_list {
 public:
  std::optional<std::uintptr_t> take(std::size_t bytes, std::size_t alignment) {
    auto best = by_size_.lower_bound({bytes, 0});
    if (best != by_size_.end() && best->second % alignment != 0) best = by_size_.lower_bound({bytes + alignment, 0});
    if (best == by_size_.end()) return std::nullopt;

    const auto [size, begin] = *best;
    const std::uintptr_t start = (begin + alignment - 1) / alignment * alignment;
    remove(by_address_.find(begin));
    add(begin, start - begin);
    add(start + bytes, begin + size - (start + bytes));
    return start;
  }

  void give(std::uintptr_t begin, std::size_t bytes) {
    if (const auto next = by_address_.find(begin + bytes); next != by_address_.end()) {
      bytes += next->second;
      remove(next);
    }
    if (auto previous = by_address_.lower_bound(begin); previous != by_address_.begin()) {
      --previous;
      if (previous->first + previous->second == begin) {
        begin = previous->first;
        bytes += previous->second;
        remove(previous);
      }
    }
    add(begin, bytes);
  }

 private:
  using address_index = std::map<std::uintptr_t, std::size_t>;

  void add(std::uintptr_t begin, std::size_t bytes) {
    if (bytes == 0) return;
    by_address_.emplace(begin, bytes);
    by_size_.emplace(bytes, begin);
  }

  void remove(address_index::iterator range) {
    by_size_.erase({range->second, range->first});
    by_address_.erase(range);
  }

  address_index by_address_;
  std::set<std::pair<std::size_t, std::uintptr_t>> by_size_;
};

}  // namespace tandem::detail
