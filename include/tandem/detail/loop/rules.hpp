// What a loop may be given. See detail/rules.hpp.
#pragma once

#include <tandem/detail/loop/cores.hpp>
#include <tandem/detail/loop/order.hpp>
#include <tandem/detail/loop/recurrence.hpp>
#include <tandem/detail/rules.hpp>

namespace tandem::detail {

template <class Named>
concept names_iterations = std::is_integral_v<Named> || requires(const Named& all) {
  all.size();
  requires std::is_integral_v<std::remove_cvref_t<decltype(all[0])>>;
};

template <class Policy, class T, std::size_t Rank, class Fn, class... Arguments>
constexpr misuse check_order(std::type_identity<loop_order<Rank, Fn, Arguments...>>) {
  using signature = signature_of<Fn, loop_indices<1>, Arguments...>;
  if constexpr (!std::is_same_v<T, nothing>) {
    return misuse::ordered_reduction;
  } else if constexpr (requires { requires !signature::takes_team && names_iterations<typename signature::result>; }) {
    if constexpr (Policy::where == placement::cpu) {
      return check_arguments<false, 0, Arguments...>(typename signature::parameters{});
    } else {
      return first_of({check_arguments<true, 0, Arguments...>(typename signature::parameters{}),
                       check_portable_callable<Policy, Fn>()});
    }
  } else {
    return misuse::wrong_predecessors;
  }
}

template <class Parameter, class Argument>
constexpr bool writes_beyond_own_tile() {
  if constexpr (is_list<Parameter>) {
    return Parameter::value_type::mode != access::read;
  } else if constexpr (is_view<Parameter>) {
    return Parameter::mode != access::read && !is_tiles<Argument>;
  } else {
    return false;
  }
}

template <class Space, class Signature, class Results, class... Arguments, class T, class... Parameters>
constexpr misuse check_recurrence(type_list<out<T>, Parameters...>) {
  if (!is_loop_order<Space> || Space::rank != 1 || Signature::takes_team || is_tiles<std::decay_t<Results>>)
    return misuse::misplaced_earlier;
  using returned = typename Signature::result;
  if (!fits_word<T> || !(std::is_same_v<returned, T> || continues_to<returned, T>)) return misuse::wrong_earlier;
  return (writes_beyond_own_tile<std::remove_cvref_t<Parameters>, std::decay_t<Arguments>>() || ...)
             ? misuse::earlier_with_writes
             : misuse::none;
}

template <class Policy, class Space, class Fn, class... Arguments>
constexpr misuse check_body() {
  using signature = signature_of<Fn, loop_indices<Space::rank>, Arguments...>;
  constexpr misuse found = check_call<Policy, Fn, loop_indices<Space::rank>, Arguments...>();
  if constexpr (found == misuse::none && requires { requires signature::takes_earlier; }) {
    return check_recurrence<Space, signature, Arguments...>(typename signature::parameters{});
  } else {
    return found;
  }
}

// A Space is one of those in loop/space.hpp, a loop_order, or void if the length is none.
template <class Policy, class Space, class T, class Combine, class Fn, class... Arguments>
constexpr misuse check_loop() {
  if constexpr (std::is_void_v<Space>) {
    return misuse::wrong_length;
  } else {
    constexpr misuse in_body = check_body<Policy, Space, Fn, Arguments...>();
    if constexpr (is_loop_order<Space>) {
      return first_of({check_order<Policy, T>(std::type_identity<Space>{}), in_body});
    } else if constexpr (Policy::where == placement::cpu) {
      return in_body;
    } else {
      return first_of({in_body, check_portable_callable<Policy, Combine>(), check_portable_result<T>()});
    }
  }
}

}  // namespace tandem::detail
