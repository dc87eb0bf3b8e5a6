// How one argument is kept until its task runs. Each binding can declare its dependency, lend its value any number
// of times, and give it away once.
#pragma once

#include <tandem/buffer.hpp>
#include <tandem/task.hpp>
#include <tandem/tiled.hpp>

#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>

namespace tandem::detail {

template <class T>
inline constexpr bool is_view = false;
template <any_view T>
inline constexpr bool is_view<T> = T::mode != access::none;

template <class T>
inline constexpr bool is_list = false;
template <class View>
inline constexpr bool is_list<list<View>> = true;

template <class T>
inline constexpr bool is_reference_wrapper = false;
template <class T>
inline constexpr bool is_reference_wrapper<std::reference_wrapper<T>> = true;

template <class Argument>
using unwrapped =
    std::conditional_t<is_reference_wrapper<std::decay_t<Argument>>, std::unwrap_ref_decay_t<Argument>, Argument>;

// Where a task is being made.
struct binding_site {
  scheduler_core& scheduler;
  bool sendable;
};

template <class View>
void declare_one(task_accesses& sink, unsigned argument, View view) {
  view_traits<View>::for_each_piece(view, [&](const volatile void* data, std::size_t bytes) {
    declare_view(sink, argument, data, bytes, View::mode);
  });
}

template <class View>
View seen_by_device(View view, const device_cache* cache) {
  if (cache == nullptr) return view;
  return view_traits<View>::moved(view, [cache](const volatile void* data) { return on_device(*cache, data); });
}

template <class View>
struct view_binding {
  static constexpr bool declares = true;

  template <class Range>
  view_binding(binding_site, Range&& range) : kept(watch_access::unwatched(static_cast<unwrapped<Range&>>(range))) {}

  void declare(task_accesses& sink, unsigned argument) const { declare_one(sink, argument, kept); }
  View lend() const { return kept; }
  View lend_to_device(const device_cache* cache) const { return seen_by_device(kept, cache); }
  View give() const { return kept; }

  View kept;
};

// The views of a task that a device may run are kept where it can read them, with room for as many again, which
// point at its copies of cached memory.
template <class List>
class list_binding {
 public:
  static constexpr bool declares = true;

  template <class Ranges>
  list_binding(binding_site site, Ranges&& ranges)
      : views_(nullptr, {site.sendable ? &memory_of(site.scheduler) : nullptr, std::size(ranges)}) {
    const auto [home, count] = views_.get_deleter();
    views_.reset(static_cast<View*>(home != nullptr ? allocate_shared(*home, 2 * count, sizeof(View), alignof(View))
                                                    : ::operator new(count * sizeof(View))));
    View* next = views_.get();
    for (auto&& range : ranges) ::new (next++) View(watch_access::unwatched(range));
  }

  void declare(task_accesses& sink, unsigned argument) const {
    for (const View& each : lend()) declare_one(sink, argument, each);
  }
  List lend() const { return {views_.get(), views_.get_deleter().count}; }
  List lend_to_device(const device_cache* cache) const {
    const List views = lend();
    if (cache == nullptr) return views;
    View* const moved = views_.get() + views.size();
    // A recorded task is packed again and again, perhaps while the device reads these for an earlier replay.
    for (std::size_t i = 0; i < views.size(); ++i) {
      const View seen = seen_by_device(views[i], cache);
      if (!has_moved_ || std::memcmp(moved + i, &seen, sizeof seen) != 0) ::new (moved + i) View(seen);
    }
    has_moved_ = true;
    return {moved, views.size()};
  }
  List give() const { return lend(); }

 private:
  using View = typename List::value_type;

  struct give_back {
    memory_context* home;
    std::size_t count;
    void operator()(View* views) const {
      home != nullptr ? deallocate_shared(*home, views, 2 * count * sizeof(View)) : ::operator delete(views);
    }
  };

  std::unique_ptr<View, give_back> views_;
  mutable bool has_moved_ = false;
};

template <class View>
struct tile_binding {
  static constexpr bool declares = true;

  template <class Whole>
  tile_binding(binding_site site, const tiles<Whole>& given) : kept{View(given.whole), given.shape, given.halo} {
    if constexpr (is_read_tiles<tiles<View>>)
      kept.is_in_device_memory = site.sendable && is_device_memory(memory_of(site.scheduler), kept.whole.data());
    if (View::mode != access::read && given.halo != 0) {
      throw error(
          "the tiles of an out or inout parameter cannot have a halo, since iterations would write the same elements");
    }
  }

  void declare(task_accesses& sink, unsigned argument) const { declare_one(sink, argument, kept.whole); }
  tiles<View> lend() const { return kept; }
  tiles<View> pack(const packing& how) const {
    const View seen = seen_by_device(kept.whole, how.cache);
    return {seen, kept.shape, kept.halo, kept.is_in_device_memory || seen.data() != kept.whole.data()};
  }

  tiles<View> kept;
};

template <class T>
struct value_binding {
  using value_type = T;
  static constexpr bool declares = false;

  template <class Argument>
  value_binding(binding_site, Argument&& argument) : kept(std::forward<Argument>(argument)) {}

  void declare(task_accesses&, unsigned) const {}
  const T& lend() const { return kept; }
  T&& give() { return std::move(kept); }

  T kept;
};

// A task's result as a device receives it: by value, or by its address if it is still being computed.
template <class Parameter, class R>
struct result_on_device {
  TANDEM_FN Parameter get() const {
    return static_cast<Parameter>(*(pending != nullptr ? static_cast<const R*>(pending) : &known.value));
  }

  const void* pending;
  // With an array of bytes, a GPU would load it byte by byte.
  union storage {
    TANDEM_FN storage() : none() {}
    unsigned char none;
    R value;
  } known;
};

template <class Parameter, class Task>
struct result_binding;

template <class Parameter, class R>
struct result_binding<Parameter, task<R>> {
  static constexpr bool declares = true;
  static constexpr bool wants_task = is_task<std::remove_cvref_t<Parameter>>;
  using value_type = std::conditional_t<wants_task, task<R>, R>;

  result_binding(binding_site, task<R> producer) : kept(std::move(producer)) {
    if (task_access::handle_of(kept).record() == nullptr)
      throw error("an argument is a task<R> that refers to no task");
  }

  void declare(task_accesses& sink, unsigned) const {
    // A task that has begun may have given its handle away.
    if (task_access::handle_of(kept).record() != nullptr) declare_value(sink, record());
  }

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

  using plain = std::remove_cvref_t<Parameter>;
  static constexpr bool converts_on_device =
      !wants_task && std::is_trivially_copyable_v<R> &&
      (std::is_same_v<plain, R> || (std::is_arithmetic_v<plain> && std::is_arithmetic_v<R>));

  auto pack(const packing& how) const
    requires converts_on_device
  {
    result_on_device<plain, R> packed{how.results != nullptr ? how.results->pending_result(record()) : nullptr, {}};
    if (packed.pending != nullptr) return packed;
    // Without a value the producer has failed, and this task will not run.
    const auto& result = *static_cast<const std::optional<R>*>(finished_payload(record()));
    if (result) ::new (static_cast<void*>(&packed.known)) R(*result);
    return packed;
  }

  task_record& record() const { return *task_access::handle_of(kept).record(); }

  task<R> kept;
};

// Both are completed in variable.hpp.
template <class T>
inline constexpr bool is_recorded_variable = false;
template <class Parameter, class Variable>
struct variable_binding;

template <class Parameter, class Argument>
constexpr auto choose_binding() {
  using P = std::remove_cvref_t<Parameter>;
  if constexpr (is_view<P> && is_tiles<Argument>) {
    return std::type_identity<tile_binding<P>>{};
  } else if constexpr (is_view<P>) {
    return std::type_identity<view_binding<P>>{};
  } else if constexpr (is_list<P>) {
    return std::type_identity<list_binding<P>>{};
  } else if constexpr (is_task<Argument>) {
    return std::type_identity<result_binding<Parameter, Argument>>{};
  } else if constexpr (is_recorded_variable<Argument>) {
    return std::type_identity<variable_binding<Parameter, Argument>>{};
  } else {
    return std::type_identity<value_binding<Argument>>{};
  }
}

template <class Parameter, class Argument>
using binding = typename decltype(choose_binding<Parameter, std::decay_t<Argument>>())::type;

}  // namespace tandem::detail
