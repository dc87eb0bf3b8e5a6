// The parameter by which an iteration of an ordered loop takes the values that earlier ones have returned.
#pragma once

#include <tandem/error.hpp>
#include <tandem/gpu/atomics.hpp>

#include <cstdint>

namespace tandem {

namespace detail {

struct earlier_access;

// A device stores and loads a result as one word.
template <class T>
inline constexpr bool fits_word = std::is_trivially_copyable_v<T> && std::is_default_constructible_v<T> &&
                                  (sizeof(T) == 4 || sizeof(T) == 8) && alignof(T) == sizeof(T);
template <class T>
using result_word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

// So many of its predecessors' results an iteration on a device has in registers.
inline constexpr unsigned results_at_hand = 8;

// At hand if it has no more than those.
enum class earlier_state : std::uint8_t { pending, stored, at_hand };

}  // namespace detail

// The results of the predecessors that an iteration has named, in that order. A negative index gives zero.
// Its argument is the range in which the loop stores each iteration's result.
template <class T>
class earlier {
 public:
  TANDEM_FN std::size_t size() const { return size_; }

  TANDEM_FN T operator[](std::size_t k) const {
    constexpr unsigned few = detail::results_at_hand;
    if (*state_ == state::pending) fail("a body that returns a function may read its tandem::earlier only in that");
    if (*state_ == state::at_hand || (at_hand_ != nullptr && size_ - k <= few)) return from(at_hand_[k % few]);
    const std::ptrdiff_t j = index_(named_, k);
    if (j < 0) return from(0);
    if (at_hand_ == nullptr) return results_[j];
    return from(detail::gpu::one_side::load_word(*reinterpret_cast<const word*>(results_ + j)));
  }

 private:
  friend detail::earlier_access;
  using state = detail::earlier_state;
  using word = detail::result_word<T>;
  using index_function = std::ptrdiff_t (*)(const void* named, std::size_t k);

  TANDEM_FN earlier(const T* results, const void* named, index_function index, std::size_t size, const word* at_hand,
                    const state* now)
      : results_(results), named_(named), index_(index), size_(size), at_hand_(at_hand), state_(now) {}

  TANDEM_FN static T from(word bits) {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
  }

  const T* results_;
  const void* named_;
  index_function index_;
  std::size_t size_;
  const word* at_hand_;  // the last few, on a device; null on a core
  const state* state_;
};

}  // namespace tandem
