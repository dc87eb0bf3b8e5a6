// Best-fit allocation of address ranges. It keeps its books apart from the memory, which a device may be reading.
// A member that throws has changed nothing.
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
    const std::size_t before = start - begin, after = size - before - bytes;
    const auto hole = by_address_.find(begin);
    if (before == 0) {
      reshape(hole, start + bytes, after);
    } else {
      add(start + bytes, after);
      reshape(hole, begin, before);
    }
    return start;
  }

  void give(std::uintptr_t begin, std::size_t bytes) {
    const auto next = by_address_.lower_bound(begin);
    const auto previous = next != by_address_.begin() ? std::prev(next) : by_address_.end();
    const bool joins_next = next != by_address_.end() && next->first == begin + bytes;
    const bool joins_previous = previous != by_address_.end() && previous->first + previous->second == begin;
    if (joins_next) bytes += next->second;
    if (joins_previous) {
      if (joins_next) reshape(next, 0, 0);
      reshape(previous, previous->first, previous->second + bytes);
    } else {
      joins_next ? reshape(next, begin, bytes) : add(begin, bytes);
    }
  }

 private:
  using address_index = std::map<std::uintptr_t, std::size_t>;

  void add(std::uintptr_t begin, std::size_t bytes) {
    if (bytes == 0) return;
    address_index entry{{begin, bytes}};
    by_size_.emplace(bytes, begin);
    by_address_.merge(entry);
  }

  // Allocates nothing. A hole of no bytes is dropped.
  void reshape(address_index::iterator hole, std::uintptr_t begin, std::size_t bytes) {
    auto sized = by_size_.extract({hole->second, hole->first});
    auto placed = by_address_.extract(hole);
    if (bytes == 0) return;
    sized.value() = {placed.mapped() = bytes, placed.key() = begin};
    by_size_.insert(std::move(sized));
    by_address_.insert(std::move(placed));
  }

  address_index by_address_;
  std::set<std::pair<std::size_t, std::uintptr_t>> by_size_;
};

}  // namespace tandem::detail
