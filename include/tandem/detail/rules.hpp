// What may be submitted. A broken rule stops the build with one sentence, and nothing further is instantiated.
#pragma once

#include <tandem/buffer.hpp>
#include <tandem/detail/binding.hpp>
#include <tandem/detail/signature.hpp>
#include <tandem/policy.hpp>
#include <tandem/view2d.hpp>

namespace tandem::detail {

enum class misuse : std::uint8_t {
  none,
  generic_callable,
  loop_without_index,
  wrong_length,
  wrong_predecessors,
  ordered_reduction,
  misplaced_earlier,
  wrong_earlier,
  earlier_with_writes,

  misplaced_tiles,
  argument_count,
  range_without_view,
  slice_parameter,
  temporary_in_view,
  read_only_in_written_view,
  wrong_range,
  wrong_2d,
  wrong_soa,
  wrong_list,
  mutable_reference,
  void_task_argument,
  no_conversion,
  host_only_callable,
  callable_not_portable,
  argument_not_portable,
  result_not_portable,
  recorded_result,
  recorded_task_argument,
  native_result,
  native_without_core,
  unlike_implementations,
  wrong_source,
  wrong_stage,
  item_used_up,
  portable_source,
  parallel_stage_with_state,
  portable_stage_with_state,
};

// Stands in for the task that could not be made, so that using it adds no further errors.
struct refused {
  refused get() const;
  template <class T>
  operator T() const;
};

template <misuse Found>
refused explain() {
  using enum misuse;
  // clang-format off
  static_assert(Found != generic_callable, "tandem: a generic or overloaded callable cannot take arguments, because its parameter types declare its dependencies; spell out the types");
  static_assert(Found != loop_without_index, "tandem: the first parameter of a loop body must be the index, a std::size_t; it takes one for each dimension, and a team& may come before them");
  static_assert(Found != wrong_length, "tandem: the length of a loop must be an integer, tandem::extents, tandem::ordered, or a task that returns an integer");
  static_assert(Found != wrong_predecessors, "tandem: the function given to tandem::ordered takes the index and its own arguments, and returns an index, or an array or view of indices");
  static_assert(Found != ordered_reduction, "tandem: tandem::ordered is for for_each; have the iterations write their values, and reduce those");
  static_assert(Found != misplaced_earlier, "tandem: tandem::earlier comes right after the index, in the body of a tandem::ordered loop over one dimension that takes no team; its argument is the whole range of results");
  static_assert(Found != wrong_earlier, "tandem: a body that takes tandem::earlier<T> returns T, or a function that does; T must be trivially copyable, and of 4 or 8 bytes with that alignment; for others, use a tandem::inout");
  static_assert(Found != earlier_with_writes, "tandem: a body that takes tandem::earlier sees only the results of earlier iterations, so any other view that it writes must be tandem::tiled");
  static_assert(Found != misplaced_tiles, "tandem: tandem::tiled is an argument of a loop: a range for a loop over one dimension, a 2-D view for one over two");
  static_assert(Found != argument_count, "tandem: the number of arguments differs from the number of parameters of the task");
  static_assert(Found != range_without_view, "tandem: a buffer, slice or span must be bound to a parameter of type tandem::in, out or inout, or its dependency would be lost");
  static_assert(Found != slice_parameter, "tandem: a span or slice parameter declares no dependency; make it a tandem::in, out or inout");
  static_assert(Found != temporary_in_view, "tandem: a temporary container would be gone before the task runs; bind the view to a named one that outlives the task");
  static_assert(Found != read_only_in_written_view, "tandem: a read-only range cannot be bound to tandem::out or inout");
  static_assert(Found != wrong_range, "tandem: the argument for a view must be a contiguous range of the same element type");
  static_assert(Found != wrong_2d, "tandem: the argument for a 2-D view must be a 2-D slice of the same element type; make one with tandem::as_2d(range, rows, columns)");
  static_assert(Found != wrong_soa, "tandem: the argument for a view of a tandem::soa must be a soa of the same struct, or a slice of one");
  static_assert(Found != mutable_reference, "tandem: a non-const reference parameter would change only a copy; use tandem::inout, or pass std::ref and order the tasks yourself");
  static_assert(Found != void_task_argument, "tandem: a task<void> has no value to pass; wait for it with .after(task) on the policy");
  static_assert(Found != no_conversion, "tandem: an argument does not convert to the type of its parameter");
  static_assert(Found != host_only_callable, "tandem: an on_gpu or anywhere task must be a function object or lambda marked TANDEM_FN");
  static_assert(Found != callable_not_portable, "tandem: an on_gpu or anywhere task is copied to the GPU byte by byte, so its members and captures must be trivially copyable");
  static_assert(Found != argument_not_portable, "tandem: the arguments of an on_gpu or anywhere task must be views or trivially copyable values, which std::string, containers and std::ref are not");
  static_assert(Found != result_not_portable, "tandem: the result of an on_gpu or anywhere task must be trivially copyable");
  static_assert(Found != wrong_list, "tandem: a tandem::list must be of in, out or inout, and its argument a container of contiguous ranges");
  static_assert(Found != recorded_result, "tandem: the result of a recorded task becomes a tandem::variable, so it must be trivially copyable");
  static_assert(Found != recorded_task_argument, "tandem: a recorded task runs many times, so it cannot take a task<R>; use a tandem::variable or a view");
  static_assert(Found != native_result, "tandem: a native task cannot return a value, since its function returns before its work is done; write to a view");
  static_assert(Found != native_without_core, "tandem: a task that takes a stream must be on_gpu, or have an implementation for the cores too: tandem::either{on_core, on_stream}");
  static_assert(Found != unlike_implementations, "tandem: tandem::either takes two lambdas or function objects with the same parameters, except that the second takes a stream first");
  static_assert(Found != wrong_source, "tandem: a source returns a std::optional of its item, or is given a tandem::new_block, takes it as tandem::out and returns how much it filled");
  static_assert(Found != wrong_stage, "tandem: a stage's first parameter must take the item before it, a block as tandem::in, out or inout; with a tandem::new_block, its second is a tandem::out and it returns nothing");
  static_assert(Found != item_used_up, "tandem: the stage before this one takes its item by value and returns nothing, so no item is left; have it take a reference, or return one");
  static_assert(Found != portable_source, "tandem: a source runs on_cpu; let it make empty blocks, and fill them in a stage");
  static_assert(Found != parallel_stage_with_state, "tandem: a parallel stage runs on several items at once, so it cannot be mutable or write a view of its own; make it serial");
  static_assert(Found != portable_stage_with_state, "tandem: an on_gpu or anywhere stage is copied for each item, so it cannot be mutable; keep its state in a tandem::inout argument");
  // clang-format on
  return {};
}

template <class T>
inline constexpr bool is_borrowing = any_view<T>;
template <class T, std::size_t Extent>
inline constexpr bool is_borrowing<std::span<T, Extent>> = true;

template <class T>
inline constexpr bool is_buffer = false;
template <class T>
inline constexpr bool is_buffer<buffer<T>> = true;

template <class T>
inline constexpr bool is_earlier_parameter = false;
template <class T>
inline constexpr bool is_earlier_parameter<earlier<T>> = true;

template <class View, class Range>
constexpr misuse check_view() {
  using traits = view_traits<View>;
  bool writable_enough = false;
  if constexpr (traits::shape == view_shape::contiguous) {
    using element = typename View::element_type;
    if (!contiguous_of<Range, const element>) return misuse::wrong_range;
    writable_enough = contiguous_of<Range, element>;
  } else {
    if (!std::is_convertible_v<Range&, typename traits::read_only>) {
      return traits::shape == view_shape::strided ? misuse::wrong_2d : misuse::wrong_soa;
    }
    writable_enough = std::is_convertible_v<Range&, View>;
  }
  if (!borrowed<Range>) return misuse::temporary_in_view;
  return writable_enough ? misuse::none : misuse::read_only_in_written_view;
}

template <class View, class Ranges>
constexpr misuse check_list() {
  if constexpr (is_view<View> && requires(Ranges& ranges) { std::size(ranges), *std::begin(ranges); }) {
    using range = decltype(*std::begin(std::declval<Ranges&>()));
    // The elements of a temporary go with it.
    return check_view<View, std::conditional_t<borrowed<Ranges>, range, std::remove_reference_t<range>>>();
  } else {
    return misuse::wrong_list;
  }
}

// A container of slices hides their dependencies as well as one slice would.
template <class T>
inline constexpr bool holds_ranges = is_borrowing<T> || is_buffer<T>;
template <class T>
  requires(is_borrowing<typename T::value_type> || is_buffer<typename T::value_type>)
inline constexpr bool holds_ranges<T> = true;

template <class Parameter, class Argument, bool Portable, std::size_t Rank>
constexpr misuse check_argument() {
  using P = std::remove_cvref_t<Parameter>;
  using A = std::decay_t<Argument>;
  constexpr bool writable =
      std::is_lvalue_reference_v<Parameter> && !std::is_const_v<std::remove_reference_t<Parameter>>;
  if constexpr (writable && (!is_reference_wrapper<A> || is_view<P>)) {
    return misuse::mutable_reference;
  } else if constexpr (is_view<P> && is_tiles<A>) {
    return A::rank == Rank ? check_view<P, decltype(A::whole)&>() : misuse::misplaced_tiles;
  } else if constexpr (is_view<P>) {
    return check_view<P, unwrapped<Argument>>();
  } else if constexpr (is_earlier_parameter<P>) {
    return misuse::misplaced_earlier;
  } else if constexpr (is_list<P>) {
    return check_list<typename P::value_type, Argument>();
  } else if constexpr (!is_task<A> && holds_ranges<A>) {
    return misuse::range_without_view;
  } else if constexpr (is_borrowing<P>) {
    return misuse::slice_parameter;
  } else if constexpr (std::is_same_v<A, task<void>> && !is_task<P>) {
    return misuse::void_task_argument;
  } else {
    using value = typename binding<Parameter, Argument>::value_type;
    if (Portable && (is_reference_wrapper<A> || !std::is_trivially_copyable_v<P>)) return misuse::argument_not_portable;
    return std::is_convertible_v<value, Parameter> ? misuse::none : misuse::no_conversion;
  }
}

template <class Policy, class Fn>
constexpr misuse check_portable_callable() {
  using compiler = typename Policy::compiler;
  if (!std::is_class_v<Fn> || is_reference_wrapper<Fn> || compiler::template lacks_device_code<Fn>) {
    return misuse::host_only_callable;
  }
  return compiler::template copies_bytewise<Fn> ? misuse::none : misuse::callable_not_portable;
}

template <class R>
constexpr misuse check_portable_result() {
  return std::is_void_v<R> || std::is_trivially_copyable_v<R> ? misuse::none : misuse::result_not_portable;
}

constexpr misuse first_of(std::initializer_list<misuse> findings) {
  for (const misuse found : findings) {
    if (found != misuse::none) return found;
  }
  return misuse::none;
}

template <bool Portable, std::size_t Rank, class... Arguments, class... Parameters>
constexpr misuse check_arguments(type_list<Parameters...>) {
  if constexpr (sizeof...(Parameters) != sizeof...(Arguments)) {
    return misuse::argument_count;
  } else {
    return first_of({check_argument<Parameters, Arguments, Portable, Rank>()...});
  }
}

// Plain functions of one signature would all count as one type of task, and share their costs.
template <class Policy, class Fn, class Signature>
constexpr misuse check_native_callable() {
  if constexpr (is_either<Fn>) {
    using on_core = signature_of<decltype(Fn::on_core), void>;
    if constexpr (on_core::known && std::is_class_v<decltype(Fn::on_core)> &&
                  std::is_class_v<decltype(Fn::on_stream)>) {
      const bool alike = std::is_same_v<typename on_core::parameters, typename Signature::parameters>;
      if (!alike || !Signature::takes_stream || !std::is_void_v<typename on_core::lead>) {
        return misuse::unlike_implementations;
      }
    } else {
      return misuse::unlike_implementations;
    }
  } else if (Policy::where != placement::gpu) {
    return misuse::native_without_core;
  }
  return std::is_void_v<typename Signature::result> ? misuse::none : misuse::native_result;
}

template <class Policy, class Fn, class Lead, class... Arguments>
constexpr misuse check_call() {
  using signature = signature_of<Fn, Lead, Arguments...>;
  using callable = std::decay_t<Fn>;
  if constexpr (!signature::known) {
    return std::is_void_v<typename plain_function<callable>::type> ? misuse::generic_callable
                                                                   : misuse::loop_without_index;
  } else if constexpr (signature::takes_stream || is_either<callable>) {
    return first_of({check_native_callable<Policy, callable, signature>(),
                     check_arguments<false, rank_of<Lead>, Arguments...>(typename signature::parameters{})});
  } else if constexpr (Policy::where == placement::cpu) {
    return check_arguments<false, rank_of<Lead>, Arguments...>(typename signature::parameters{});
  } else {
    return first_of({check_arguments<true, rank_of<Lead>, Arguments...>(typename signature::parameters{}),
                     check_portable_callable<Policy, callable>(), check_portable_result<typename signature::result>()});
  }
}

template <class R, class... Arguments>
constexpr misuse check_recorded() {
  if ((is_task<std::decay_t<Arguments>> || ...)) return misuse::recorded_task_argument;
  return check_portable_result<R>() == misuse::none ? misuse::none : misuse::recorded_result;
}

template <class Policy, class Fn, class... Arguments>
constexpr misuse check_recorded_call() {
  if constexpr (constexpr misuse found = check_call<Policy, Fn, void, Arguments...>(); found != misuse::none) {
    return found;
  } else {
    return check_recorded<typename signature_of<Fn, void, Arguments...>::result, Arguments...>();
  }
}

}  // namespace tandem::detail
