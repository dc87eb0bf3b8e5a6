// Reads a callable's parameter types, which declare its dependencies.
#pragma once

#include <tandem/earlier.hpp>
#include <tandem/native.hpp>
#include <tandem/team.hpp>

#include <type_traits>
#include <utility>

namespace tandem::detail {

template <class... T>
struct type_list {
  static constexpr std::size_t size = sizeof...(T);
};

template <class T>
inline constexpr bool is_stream = false;
template <class Handle>
inline constexpr bool is_stream<native_stream<Handle>> = true;

template <class T>
inline constexpr bool is_either = false;
template <class OnCore, class OnStream>
inline constexpr bool is_either<either<OnCore, OnStream>> = true;

// Stands for the indices that the body of a loop over so many dimensions takes, after a team if it takes one.
template <std::size_t Rank>
struct loop_indices {};

template <class T>
inline constexpr std::size_t rank_of = 0;
template <std::size_t Rank>
inline constexpr std::size_t rank_of<loop_indices<Rank>> = Rank;

// `Lead` is what Tandem itself passes first: a team, a stream, a loop's indices, or nothing (void).
template <class R, class Lead, class... Parameters>
struct known_signature {
  static constexpr bool known = true;
  static constexpr bool takes_team = std::is_same_v<Lead, team&>;
  static constexpr bool takes_stream = is_stream<Lead>;
  static constexpr bool is_kernel = !std::is_void_v<Lead> && !takes_stream;  // a team's task or a loop's body
  static constexpr bool takes_earlier = false;
  using lead = Lead;
  using result = std::remove_cvref_t<R>;
  using parameters = type_list<Parameters...>;
};

// The argument for a tandem::earlier is the range of results, which the loop writes.
template <class R, class Lead, class T, class... Parameters>
struct recurrence_signature : known_signature<R, Lead, out<T>, Parameters...> {
  static constexpr bool takes_earlier = true;
};

struct unknown_signature {
  static constexpr bool known = false;
};

template <class R, class... P>
auto function_type(R (*)(P...)) -> R (*)(P...);
template <class R, class C, class... P>
auto function_type(R (C::*)(P...)) -> R (*)(P...);
template <class R, class C, class... P>
auto function_type(R (C::*)(P...) const) -> R (*)(P...);
template <class R, class C, class... P>
auto function_type(R (C::*)(P...) &) -> R (*)(P...);
template <class R, class C, class... P>
auto function_type(R (C::*)(P...) const&) -> R (*)(P...);

template <class Fn>
struct plain_function {
  using type = void;
};
template <class Fn>
  requires requires(Fn fn) { function_type(fn); } && std::is_pointer_v<Fn>
struct plain_function<Fn> {
  using type = decltype(function_type(std::declval<Fn>()));
};
template <class Fn>
  requires requires { function_type(&Fn::operator()); }
struct plain_function<Fn> {
  using type = decltype(function_type(&Fn::operator()));
};
template <class Fn>
struct plain_function<std::reference_wrapper<Fn>> : plain_function<std::decay_t<Fn>> {};
template <class OnCore, class OnStream>
struct plain_function<either<OnCore, OnStream>> : plain_function<OnStream> {};

// A generic or overloaded callable is understood only when it needs no arguments from the user.
template <class Fn, class Lead, std::size_t... K>
constexpr auto signature_without_arguments(std::index_sequence<K...>) {
  if constexpr (std::is_invocable_v<Fn&, decltype(K)...>) {
    return known_signature<std::invoke_result_t<Fn&, decltype(K)...>, Lead>{};
  } else if constexpr (std::is_invocable_v<Fn&, team&, decltype(K)...>) {
    return known_signature<std::invoke_result_t<Fn&, team&, decltype(K)...>, team&>{};
  } else {
    return unknown_signature{};
  }
}

template <class R, class... P>
auto task_signature(R (*)(P...)) -> known_signature<R, void, P...>;
template <class R, class... P>
auto task_signature(R (*)(team&, P...)) -> known_signature<R, team&, P...>;
template <class R, class Stream, class... P>
  requires is_stream<std::remove_cvref_t<Stream>>
auto task_signature(R (*)(Stream, P...)) -> known_signature<R, std::remove_cvref_t<Stream>, P...>;

// Drops the indices from a loop body's parameters.
template <std::size_t Rank, class R, class Lead, class... P>
struct after_indices
    : std::type_identity<std::conditional_t<Rank == 0, known_signature<R, Lead, P...>, unknown_signature>> {};
template <std::size_t Rank, class R, class Lead, class Index, class... P>
  requires(Rank != 0 && std::is_convertible_v<std::size_t, Index>)
struct after_indices<Rank, R, Lead, Index, P...> : after_indices<Rank - 1, R, Lead, P...> {};
template <class R, class Lead, class T, class... P>
struct after_indices<0, R, Lead, earlier<T>, P...> : std::type_identity<recurrence_signature<R, Lead, T, P...>> {};
template <class R, class Lead, class T, class... P>
struct after_indices<0, R, Lead, const earlier<T>&, P...> : after_indices<0, R, Lead, earlier<T>, P...> {};

template <class Lead, class R, class... P>
auto loop_signature(R (*)(P...)) -> typename after_indices<rank_of<Lead>, R, Lead, P...>::type;
template <class Lead, class R, class... P>
auto loop_signature(R (*)(team&, P...)) -> typename after_indices<rank_of<Lead>, R, team&, P...>::type;

template <class Fn, class Lead, bool HasArguments>
constexpr auto find_signature() {
  using function = typename plain_function<Fn>::type;
  if constexpr (std::is_void_v<function> && HasArguments) {
    return unknown_signature{};
  } else if constexpr (std::is_void_v<function>) {
    return signature_without_arguments<Fn, Lead>(std::make_index_sequence<rank_of<Lead>>{});
  } else if constexpr (std::is_void_v<Lead>) {
    return decltype(task_signature(function{})){};
  } else {
    return decltype(loop_signature<Lead>(function{})){};
  }
}

template <class Fn, class Lead, class... Arguments>
using signature_of = decltype(find_signature<std::decay_t<Fn>, Lead, sizeof...(Arguments) != 0>());

}  // namespace tandem::detail
