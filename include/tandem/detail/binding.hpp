// How one argument is kept until its task runs. Each binding can declare its dependency, lend its value any number
// of times, and give it away once.
#pragma once

#include <tandem/task.hpp>

#include <functional>
#include <type_traits>
#include <utility>

namespace tandem::detail {

template <class T>
inline constexpr bool is_view = false;
template <class T, access Access>
inline constexpr bool is_view<view<T, Access>> = Access != access::none;

template <class T>
inline constexpr bool is_reference_wrapper = false;
template <class T>
inline constexpr bool is_reference_wrapper<std::reference_wrapper<T>> = true;

template <class Argument>
using unwrapped =
    std::conditional_t<is_reference_wrapper<std::decay_t<Argument>>, std::unwrap_ref_decay_t<Argument>, Argument>;

template <class View>
struct view_binding {
  static constexpr bool declares = true;

  template <class Range>
  view_binding(std::in_place_t, Range&& range) : kept(static_cast<unwrapped<Range&>>(range)) {}

  void declare(needs& sink, unsigned argument) const {
    declare_view(sink, argument, kept.data(), kept.size() * sizeof(*kept.data()), View::mode);
  }
  View lend() const { return kept; }
  View give() const { return kept; }

  View kept;
};

template <class T>
struct value_binding {
  using value_type = T;
  static constexpr bool declares = false;

  template <class Argument>
  value_binding(std::in_place_t, Argument&& argument) : kept(std::forward<Argument>(argument)) {}

  void declare(needs&, unsigned) const {}
  const T& lend() const { return kept; }
  T&& give() { return std::move(kept); }

  T kept;
};

template <class Parameter, class Task>
struct result_binding;

template <class Parameter, class R>
struct result_binding<Parameter, task<R>> {
  static constexpr bool declares = true;
  static constexpr bool wants_task = is_task<std::remove_cvref_t<Parameter>>;
  using value_type = std::conditional_t<wants_task, task<R>, R>;

  result_binding(std::in_place_t, task<R> producer) : kept(std::move(producer)) {
    if (task_access::handle_of(kept).record() == nullptr)
      throw error("an argument is a task<R> that refers to no task");
  }

  void declare(needs& sink, unsigned) const { declare_value(sink, record()); }

  const value_type& lend() const {
    if constexpr (wants_task) {
      return kept;
    } else {
      return **static_cast<const std::optional<R>*>(finished_payload(record()));
    }
  }

  decltype(auto) give() {
    if constexpr (std::is_lvalue_reference_v<Parameter>) {
      return lend();
    } else if constexpr (wants_task) {
      return std::move(kept);
    } else {
      return take_result<R>(record(), finished_payload(record()));
    }
  }

  task_record& record() const { return *task_access::handle_of(kept).record(); }

  task<R> kept;
};

template <class Parameter, class Argument>
using binding = std::conditional_t<
    is_view<std::remove_cvref_t<Parameter>>, view_binding<std::remove_cvref_t<Parameter>>,
    std::conditional_t<is_task<std::decay_t<Argument>>, result_binding<Parameter, std::decay_t<Argument>>,
                       value_binding<std::decay_t<Argument>>>>;

}  // namespace tandem::detail
