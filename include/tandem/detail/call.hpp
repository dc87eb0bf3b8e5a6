// A callable with its bound arguments, and the packed form in which a device receives them.
#pragma once

#include <tandem/detail/binding.hpp>
#include <tandem/detail/signature.hpp>
#include <tandem/detail/survey.hpp>

#include <bit>
#include <cstring>
#include <utility>

namespace tandem::detail {

using gpu::round_up;

// nvcc gives a lambda another size and alignment on the host than on the device. Both sides still agree on where one
// starts, provided that it is aligned at least like a pointer and only other callables follow it.
template <class... T>
TANDEM_FN constexpr std::size_t portable_alignment() {
  std::size_t most = alignof(void*);
  ((most = alignof(T) > most ? alignof(T) : most), ...);
  return most;
}

template <class Fn>
inline constexpr std::size_t callable_bytes = std::is_empty_v<Fn> ? 0 : sizeof(Fn);

template <class Fn>
void pack_callable(void* args, std::size_t offset, const Fn& fn) {
  std::memcpy(static_cast<unsigned char*>(args) + offset, static_cast<const void*>(&fn), callable_bytes<Fn>);
}

// A packed callable: in place, or each thread's own copy where calling may change it.
template <class Fn, class... Arguments>
TANDEM_FN decltype(auto) unpack_callable(const void* args, std::size_t offset) {
  const Fn& fn = *reinterpret_cast<const Fn*>(static_cast<const unsigned char*>(args) + offset);
  if constexpr (std::is_invocable_v<const Fn&, Arguments...>) {
    return fn;
  } else {
    return Fn(fn);
  }
}

template <class Fn>
inline constexpr bool declares_heavy = false;
template <class Fn>
  requires requires { Fn::heavy; }
inline constexpr bool declares_heavy<Fn> = Fn::heavy;

// Whether the resident workers lack the registers or the threads for it.
template <class Fn, unsigned TeamSize>
inline constexpr bool exceeds_workers = declares_heavy<Fn> || TeamSize > 256;

template <std::size_t K, class T>
struct field {
  T value;
};

// A tuple that is trivially copyable when its elements are.
template <class Indices, class... T>
struct fields;
template <std::size_t... K, class... T>
struct fields<std::index_sequence<K...>, T...> : field<K, T>... {};

template <std::size_t K, class T>
TANDEM_FN T& get(field<K, T>& from) {
  return from.value;
}
template <std::size_t K, class T>
TANDEM_FN const T& get(const field<K, T>& from) {
  return from.value;
}

// What a binding gives a device: its own packed form if it has one, and otherwise a value of the parameter's type.
template <class Parameter, class Binding>
struct packed_form {
  using type = std::remove_cvref_t<Parameter>;
};
template <class Parameter, class Binding>
  requires requires(const Binding& from) { from.pack(packing{}); }
struct packed_form<Parameter, Binding> {
  using type = decltype(std::declval<const Binding&>().pack(packing{}));
};
template <class Parameter, class Binding>
using packed_type = typename packed_form<Parameter, Binding>::type;

template <class T>
inline constexpr unsigned is_result_binding = 0;
template <class Parameter, class Task>
inline constexpr unsigned is_result_binding<result_binding<Parameter, Task>> = 1;
template <class T>
inline constexpr unsigned is_result_on_device = 0;
template <class Parameter, class R>
inline constexpr unsigned is_result_on_device<result_on_device<Parameter, R>> = 1;

// A loop copies small arguments into locals, so that the compiler sees that the body's writes cannot change them.
template <class T>
using loop_local = std::conditional_t<std::is_trivially_copyable_v<T> && sizeof(T) <= 64, T, const T&>;

template <class T>
TANDEM_FN const T& unpacked_in_place(const T& value) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): the argument outlives the call
}
template <class Parameter, class R>
TANDEM_FN Parameter unpacked_in_place(const result_on_device<Parameter, R>& result) {
  return result.get();
}

// An argument that a loop has unpacked before its predecessors are over. A result among them is fetched later.
template <class T>
TANDEM_FN loop_local<T> unpacked(const T& value) {
  return value;
}
template <class Parameter, class R>
TANDEM_FN result_on_device<Parameter, R> unpacked(const result_on_device<Parameter, R>& result) {
  return result;
}
template <class T>
TANDEM_FN void fetch_result(const T&) {}
template <class Parameter, class R>
TANDEM_FN void fetch_result(result_on_device<Parameter, R>& result) {
  if (result.pending != nullptr) ::new (static_cast<void*>(&result.known)) R(*static_cast<const R*>(result.pending));
  result.pending = nullptr;
}

// An argument as one iteration of a loop gets it.
template <class T, class... Index>
TANDEM_FN const T& for_iteration(const T& value, Index...) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): the argument outlives the call
}
template <class Parameter, class R, class... Index>
TANDEM_FN Parameter for_iteration(const result_on_device<Parameter, R>& fetched, Index...) {
  return static_cast<Parameter>(fetched.known.value);
}
template <class View, class... Index>
TANDEM_FN View for_iteration(const tiles<View>& all, Index... indices) {
  return all.of(indices...);
}

// What a device does with a call: the layout of its packed arguments, and how to make it from them.
template <class Fn, class Indices, class Parameters, class... Packed>
struct args_format;

template <class Fn, std::size_t... K, class... Parameters, class... Packed>
struct args_format<Fn, std::index_sequence<K...>, type_list<Parameters...>, Packed...> {
  using callable = Fn;
  using values = fields<std::index_sequence<K...>, Packed...>;
  static constexpr std::size_t alignment = portable_alignment<values, Fn>();
  static constexpr std::size_t callable_at = round_up(sizeof...(K) == 0 ? 0 : sizeof(values), alignment);
  static constexpr std::size_t size = callable_at + callable_bytes<Fn>;

  template <class... Lead>
  TANDEM_FN static decltype(auto) invoke(const void* args, Lead&&... lead) {
#if TANDEM_DEVICE_PASS
    return call(args, static_cast<Lead&&>(lead)...);
#else
    const stack_watch watch;
    return call_in_own_frame(args, static_cast<Lead&&>(lead)...);
#endif
  }

  // For a loop: calls use(fn, arguments...) once. `Lead` are the types that fn takes before those. `use` must call
  // fetch_result() for each argument, and get an iteration's with for_iteration().
  template <class... Lead, class Use>
  TANDEM_FN static void lend(const void* args, Use use) {
    [[maybe_unused]] const auto& arguments = *static_cast<const values*>(args);
    auto&& fn = unpack_callable<Fn, Lead..., Parameters...>(args, callable_at);
#if TANDEM_DEVICE_PASS
    if constexpr (sizeof(Fn) <= 64) {
      Fn own(fn);
      use(own, unpacked(get<K>(arguments))...);
    } else {
      use(fn, unpacked(get<K>(arguments))...);
    }
#else
    const stack_watch watch;
    use_in_own_frame(use, fn, unpacked(get<K>(arguments))...);
#endif
  }

  template <class Use, class... Given>
  [[gnu::noinline]] static void use_in_own_frame(Use& use, Given&&... given) {
    use(given...);
  }

  template <class... Lead>
  [[gnu::noinline]] static decltype(auto) call_in_own_frame(const void* args, Lead&&... lead) {
    return call(args, static_cast<Lead&&>(lead)...);
  }

  template <class... Lead>
  TANDEM_FN static decltype(auto) call(const void* args, Lead&&... lead) {
    [[maybe_unused]] const auto& arguments = *static_cast<const values*>(args);
    auto&& fn = unpack_callable<Fn, Lead..., Parameters...>(args, callable_at);
    return fn(static_cast<Lead&&>(lead)...,
              pass<Parameters>(unpacked_in_place(get<K>(arguments)))...);  // needs TANDEM_FN on operator()
  }

  template <class Parameter, class T>
  TANDEM_FN static decltype(auto) pass(const T& value) {
    return static_cast<std::conditional_t<std::is_rvalue_reference_v<Parameter>, T, const T&>>(value);
  }
};

template <class Binding>
inline constexpr bool is_integer = false;
template <std::integral T>
inline constexpr bool is_integer<value_binding<T>> = true;

template <class Fn, bool Kernel, class Indices, class Parameters, class... Bindings>
class bound_call;

template <class Fn, bool Kernel, std::size_t... K, class... Parameters, class... Bindings>
class bound_call<Fn, Kernel, std::index_sequence<K...>, type_list<Parameters...>, Bindings...> {
 public:
  using callable = Fn;
  using format =
      args_format<Fn, std::index_sequence<K...>, type_list<Parameters...>, packed_type<Parameters, Bindings>...>;
  static constexpr bool declares = (Bindings::declares || ...);
  static constexpr unsigned results = (is_result_binding<Bindings> + ... + 0U);
  static constexpr unsigned results_on_device = (is_result_on_device<packed_type<Parameters, Bindings>> + ... + 0U);
  // Such parameters are destroyed with the expression that calls, which must therefore outlast the task's children.
  static constexpr bool has_owning_parameter = (!std::is_trivially_destructible_v<std::decay_t<Parameters>> || ...);

  template <class F, class... Arguments>
  bound_call([[maybe_unused]] binding_site site, F&& fn, Arguments&&... arguments)
      : fn_(std::forward<F>(fn)), bindings_{{Bindings(site, std::forward<Arguments>(arguments))}...} {}

  void declare([[maybe_unused]] task_accesses& sink) const { (get<K>(bindings_).declare(sink, K + 1), ...); }

  // Calls once, giving the arguments away. `finish` gets the result, if any, while the parameters still live.
  template <class Finish, class... Lead>
  void consume(Finish finish, Lead&... lead) {
    run([&] {
      if constexpr (std::is_invocable_v<Finish>) {
        fn_(lead..., get<K>(bindings_).give()...), finish();
      } else {
        finish(fn_(lead..., get<K>(bindings_).give()...));
      }
    });
  }

  // Returns user(fn, arguments...), keeping the arguments.
  template <class User>
  decltype(auto) lend(User user) {
    return run([&]() -> decltype(auto) { return user(fn_, get<K>(bindings_).lend()...); });
  }

  // The same inside another call's lend(). A lambda here would make nvcc warn if only `User` is local to a file.
  template <class User>
  decltype(auto) lend_within(User user) {
    return user(fn_, get<K>(bindings_).lend()...);
  }

  // The same with views as pack() gives them.
  template <class User>
  void lend_to_device([[maybe_unused]] const device_cache* cache, User user) {
    user(fn_, for_device(get<K>(bindings_), cache)...);
  }

  void pack(void* to, [[maybe_unused]] const packing& how) const {
    if constexpr (sizeof...(K) != 0) {
      ::new (to) typename format::values{{packed<Parameters>(get<K>(bindings_), how)}...};
    }
    pack_callable(to, format::callable_at, fn_);
  }

  auto first_view() const { return get<0>(bindings_).lend(); }

  static constexpr bool has_integers = (is_integer<Bindings> || ...);
  unsigned magnitude() const { return (bits_of(get<K>(bindings_)) + ... + 0U); }

  static constexpr bool needs_survey() {
    return is_surveyed<Fn> || (is_surveyed<std::remove_cvref_t<Parameters>> || ...);
  }
  void survey(argument_survey& sink) const {
    survey_value(sink, 0, fn_);
    (survey_one<std::remove_cvref_t<Parameters>>(sink, K + 1, get<K>(bindings_)), ...);
  }

  // Whether no two iterations of a loop can write one element, even atomically, as far as types can tell.
  static constexpr bool writes_only_tiles() {
    return (is_tiles<packed_type<Parameters, Bindings>> || ...) && !needs_survey() &&
           (is_read_or_tiled<std::remove_cvref_t<Parameters>, Bindings>() && ...);
  }

  static constexpr bool has_only_plain_pointers() {
    return needs_survey() && !is_surveyed<Fn> &&
           ((!is_surveyed<std::remove_cvref_t<Parameters>> ||
             is_plain_pointer<std::remove_cvref_t<Parameters>, Bindings>) &&
            ...);
  }
  bool points_only_within(std::uintptr_t begin, std::size_t bytes) const {
    return (points_within<std::remove_cvref_t<Parameters>>(get<K>(bindings_), begin, bytes) && ...);
  }

 private:
  template <class Parameter, class Binding>
  static constexpr bool is_read_or_tiled() {
    if constexpr (any_view<Parameter>) {
      return !may_hold_pointer<typename Parameter::value_type>::value &&
             (Parameter::mode == access::read || is_tiles<packed_type<Parameter, Binding>>);
    } else {
      return !is_list<Parameter>;
    }
  }

  template <class Parameter, class Binding>
  static constexpr bool is_plain_pointer =
      std::is_pointer_v<Parameter> && !is_atomic<std::remove_pointer_t<Parameter>> &&
      std::is_same_v<Binding, value_binding<Parameter>>;

  template <class Parameter, class Binding>
  static bool points_within([[maybe_unused]] const Binding& from, [[maybe_unused]] std::uintptr_t begin,
                            [[maybe_unused]] std::size_t bytes) {
    if constexpr (is_plain_pointer<Parameter, Binding>) {
      return reinterpret_cast<std::uintptr_t>(from.kept) - begin < bytes;
    } else {
      return true;
    }
  }

  template <class Parameter, class Binding>
  static void survey_one([[maybe_unused]] argument_survey& sink, [[maybe_unused]] unsigned argument,
                         [[maybe_unused]] const Binding& from) {
    if constexpr (!is_surveyed<Parameter>) {
      return;
    } else if constexpr (is_result_on_device<packed_type<Parameter, Binding>> != 0 || is_result_binding<Binding> != 0) {
      if (std::is_pointer_v<Parameter>) survey_unknown_pointer(sink);
    } else if constexpr (is_tiles<decltype(from.lend())>) {
      survey_value(sink, argument, from.lend().whole);
    } else {
      const Parameter& value = from.lend();
      survey_value(sink, argument, value);
    }
  }

  static constexpr bool has_views =
      ((is_view<std::remove_cvref_t<Parameters>> || is_list<std::remove_cvref_t<Parameters>>) || ...);

  template <class Body>
  [[gnu::always_inline]] static decltype(auto) run(Body body) {
    if constexpr (has_views) {
      return run_unchecked_if_allowed<Kernel>(body);
    } else {
      return body();
    }
  }

  template <class Parameter, class Binding>
  static packed_type<Parameter, Binding> packed(const Binding& from, const packing& how) {
    if constexpr (requires { from.pack(how); }) {
      return from.pack(how);
    } else {
      return for_device(from, how.cache);
    }
  }

  template <class Binding>
  static decltype(auto) for_device(const Binding& from, [[maybe_unused]] const device_cache* cache) {
    if constexpr (requires { from.lend_to_device(cache); }) {
      return from.lend_to_device(cache);
    } else {
      return from.lend();
    }
  }

  template <class Binding>
  static unsigned bits_of(const Binding&) {
    return 0;
  }
  template <std::integral T>
  static unsigned bits_of(const value_binding<T>& number) {
    return number.kept > T{} ? static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(number.kept))) : 0;
  }

  [[no_unique_address]] Fn fn_;
  [[no_unique_address]] fields<std::index_sequence<K...>, Bindings...> bindings_;
};

template <class Fn, class Signature, class... Arguments, class... Parameters>
auto call_type(type_list<Parameters...>) -> bound_call<Fn, Signature::is_kernel, std::index_sequence_for<Parameters...>,
                                                       type_list<Parameters...>, binding<Parameters, Arguments>...>;

template <class Fn, class Lead, class... Arguments>
using call_of = decltype(call_type<std::decay_t<Fn>, signature_of<Fn, Lead, Arguments...>, Arguments...>(
    typename signature_of<Fn, Lead, Arguments...>::parameters{}));

}  // namespace tandem::detail
