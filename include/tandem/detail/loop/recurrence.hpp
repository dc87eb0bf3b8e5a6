// What both sides need for an ordered loop whose body takes a tandem::earlier.
#pragma once

#include <tandem/detail/loop/order.hpp>
#include <tandem/earlier.hpp>

namespace tandem::detail {

// What such a body may return, in place of a T, in order to be called before the wait.
template <class Rest, class T>
concept continues_to = std::is_trivially_destructible_v<Rest> && std::is_same_v<std::invoke_result_t<Rest&>, T>;

struct earlier_access {
  // The last three must outlast it.
  template <class T, class Named>
  TANDEM_FN static earlier<T> make(const T* results, const Named& named, const earlier_state& state,
                                   const result_word<T>* at_hand = nullptr) {
    return {results, &named, &index_in<Named>, count_named(named), at_hand, &state};
  }

 private:
  template <class Named>
  TANDEM_FN static std::ptrdiff_t index_in(const void* named, std::size_t k) {
    return index_named(*static_cast<const Named*>(named), k);
  }
};

}  // namespace tandem::detail
