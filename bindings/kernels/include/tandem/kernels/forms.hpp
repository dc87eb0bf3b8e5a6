// The ways to run a kernel's body, on a core and on a device.
//
// The library writes a Call for each kernel. It is made from the slots and whether it runs in a launch, and has
// operator() for the body, slot_count, `takes_results`, `space`, and reaches(end) for whether the views cover the loop.
// In a loop, operator() takes the flat index, its point, and whether the views have both. The Call of a reduction also
// has combine(a, b) and `commutes`.
#pragma once

#include <tandem/detail/loop/grid.hpp>
#include <tandem/detail/loop/index_space.hpp>
#include <tandem/kernels/prelude.hpp>
#include <tandem/kernels/wire.hpp>

namespace tandem::kernels::forms {

using prelude::point;
using wire::header;
using wire::result_bits;
using wire::slot;
using wire::word;

template <class T>
TANDEM_FN T from_bits(word first, word second = 0) {
  if constexpr (std::is_same_v<T, numbers::complex128>) {
    return {from_bits<double>(first), from_bits<double>(second)};
  } else {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &first, sizeof value);
    return value;
  }
}

template <class T>
TANDEM_FN T value_in(const slot& given) {
  return from_bits<T>(given.bits, given.size);
}

template <class T>
T value_in(result_bits given) {
  return from_bits<T>(given.first, given.second);
}

template <class T, class Integer>
TANDEM_FN T narrowed(Integer value, prelude::refusal refuse) {
  const auto converted = static_cast<T>(value);
  if constexpr (std::is_integral_v<T>) {
    if (prelude::is_below(+converted, value) || prelude::is_below(value, +converted)) refuse();
  }
  return converted;
}

// An argument that is a task's result, whose kind the library has checked.
template <class T>
TANDEM_FN T result_in(const slot& given, const slot& source, prelude::refusal refuse) {
  const word* const address = from_bits<const word*>(source.bits);
  const word first = address != nullptr ? address[0] : given.bits;
  const auto type = static_cast<number_type>(source.size);
  if constexpr (numbers::is_complex<T>) {
    if (type == number_type::complex128)
      return from_bits<numbers::complex128>(first, address != nullptr ? address[1] : given.size);
  }
  if constexpr (!std::is_integral_v<T>) {
    if (type == number_type::float64) return static_cast<T>(from_bits<double>(first));
  }
  return type == number_type::uint64 ? narrowed<T>(first, refuse) : narrowed<T>(from_bits<int64_t>(first), refuse);
}

// A GPU has no instruction to divide, and needs two for most 64-bit arithmetic. So a loop with several indices has its
// fast copy there only if it is narrow, with at most so many iterations. Masks show that to the compiler.
inline constexpr std::uint32_t most_narrow = 0x7fff'ffff;

// Divides 32-bit numbers by multiplying.
class narrow_divisor {
 public:
  narrow_divisor() = default;
  TANDEM_FN explicit narrow_divisor(std::uint32_t by)
      : by_(by), reciprocal_(detail::gpu::machine::computed_now(~0U / (by != 0 ? by : 1))) {}

  // Leaves the quotient in `number`. The reciprocal is short by at most 1, and so the first guess is too.
  TANDEM_FN std::uint32_t take_remainder(std::uint32_t& number) const {
    const auto guess = static_cast<std::uint32_t>(std::uint64_t{number} * reciprocal_ >> 32);
    const std::uint32_t rest = number - guess * by_;
    number = rest >= by_ ? guess + 1 : guess;
    return rest >= by_ ? rest - by_ : rest;
  }

 private:
  std::uint32_t by_, reciprocal_;
};

// Gives the point of each iteration of a narrow loop.
template <std::size_t Rank>
class narrow_points {
 public:
  TANDEM_FN explicit narrow_points(const detail::index_space<Rank>& space) {
    for (std::size_t axis = 1; axis < Rank; ++axis)
      extents_[axis] = narrow_divisor(static_cast<std::uint32_t>(space.inner[axis - 1]));
  }

  TANDEM_FN point operator()(std::size_t i) const {
    if constexpr (Rank == 1) return {{static_cast<int64_t>(i)}};
    point at{};
    auto outer = static_cast<std::uint32_t>(i);
    for (std::size_t axis = Rank - 1; axis != 0; --axis)
      at.along[axis] = extents_[axis].take_remainder(outer) & most_narrow;
    at.along[0] = outer & most_narrow;
    return at;
  }

 private:
  narrow_divisor extents_[Rank]{};
};

template <std::size_t Rank>
struct loop_space : detail::index_space<Rank> {
  TANDEM_FN explicit loop_space([[maybe_unused]] const slot* given) : detail::index_space<Rank>{} {
    if constexpr (Rank > 1) {
      this->size = given[0].bits;
      outermost = given[0].size;
      this->inner[0] = given[1].bits;
    }
    if constexpr (Rank > 2) this->inner[1] = given[1].size;
  }

  TANDEM_FN point point_of(std::size_t i) const {
    return this->visit(i, [](auto... at) { return point{{static_cast<int64_t>(at)...}}; });
  }

  TANDEM_FN bool is_narrow() const { return Rank == 1 || this->size <= most_narrow; }
  TANDEM_FN narrow_points<Rank> points() const { return narrow_points<Rank>(*this); }

  // Whether an array with these extents has every point below `end`.
  TANDEM_FN bool is_within(prelude::coordinates<Rank> extents, std::size_t end) const {
    bool fits = (Rank == 1 ? end : outermost) <= static_cast<std::size_t>(extents.along[0]);
    for (std::size_t axis = 1; axis < Rank; ++axis)
      fits = fits && this->inner[axis - 1] <= static_cast<std::size_t>(extents.along[axis]);
    return fits;
  }

  std::size_t outermost = 0;
};

template <class T>
result_bits bits_of(T value) {
  result_bits bits{};
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
using widened = std::conditional_t<
    numbers::is_complex<T>, numbers::complex128,
    std::conditional_t<prelude::fractional<T>, double,
                       std::conditional_t<std::is_unsigned_v<T> && !std::is_same_v<T, bool>, uint64_t, int64_t>>>;

template <class T>
constexpr number_type type_of() {
  static_assert(numbers::is_complex<T> || (numbers::real_number<T> && sizeof(T) <= sizeof(word)),
                "a kernel can return only a number");
  if (std::is_same_v<T, bool>) return number_type::boolean;
  if (numbers::is_complex<T>) return sizeof(T) == 8 ? number_type::complex64 : number_type::complex128;
  if (std::is_same_v<T, numbers::float16>) return number_type::float16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? number_type::float32 : number_type::float64;
  const number_type narrowest = std::is_signed_v<T> ? number_type::int8 : number_type::uint8;
  return static_cast<number_type>(static_cast<int>(narrowest) + (sizeof(T) == 8 ? 3 : sizeof(T) / 2));
}

TANDEM_FN inline const slot* slots_after(const header& part) { return reinterpret_cast<const slot*>(&part + 1); }

template <class Call>
using loop_result = std::invoke_result_t<Call, std::size_t, point, bool>;

template <class Call, bool InAll>
struct loop_body {
  // A core goes row by row, and so divides nothing. Gives `take` a function for each iteration.
  template <class Take>
  void each(std::size_t begin, std::size_t end, Take take) const {
    call.space.visit_range(begin, end, [&, i = begin](auto... at) mutable {
      take([&] { return call(i, point{{static_cast<int64_t>(at)...}}, InAll); });
      ++i;
    });
  }

  const Call& call;
};

// Returns use(body). Where the views cover the loop, that is a copy of the loop from which the tests of `x[i]` and
// `u(r, c)` fall away, so that a core can vectorise it.
template <class Call, class Use>
[[gnu::flatten]] auto with_body(const Call& call, std::size_t end, Use use) {
  if (!call.reaches(end)) return use(loop_body<Call, false>{call});
  return use(loop_body<Call, true>{call});
}

// The same on a device, where body(i) runs an iteration, and the copy without tests must also be narrow. Sim gets one
// copy of the body, since every kernel waits for its code to be compiled.
template <class Call, class Use>
[[gnu::flatten]] TANDEM_FN void with_body_on_device(const Call& call, std::size_t end, Use use) {
  const bool in_all = call.reaches(end) && call.space.is_narrow();
  const auto points = call.space.points();
#if TANDEM_DEVICE_PASS
  if (!in_all) return use([&](std::size_t i) { return call(i, call.space.point_of(i), false); });
  use([&](std::size_t i) { return call(i, points(i), true); });
#else
  use([&](std::size_t i)
          __attribute__((noinline)) { return call(i, in_all ? points(i) : call.space.point_of(i), in_all); });
#endif
}

// How a loop on a device waits for its predecessors: as late as it can, so that it has read its arguments by then. But
// making a Call reads the results that it takes, so such a loop waits before that.
template <class Call>
class loop_start {
 public:
  TANDEM_FN explicit loop_start(bool in_launch) : gate_(in_launch) {}

  // Both return whether to go on.
  TANDEM_FN bool before_call() const { return !Call::takes_results || gate_.pass(); }
  TANDEM_FN bool operator()() const { return Call::takes_results || gate_.pass(); }

 private:
  detail::gpu::start_gate gate_;
};

template <class Call, class... Team>
struct single {
  using result = std::invoke_result_t<Call, Team&...>;

  TANDEM_FN static widened<result> invoke(const slot* slots, Team&... members) {
    if constexpr (std::is_void_v<result>) {
      return Call(slots)(members...), 0;
    } else {
      return static_cast<widened<result>>(Call(slots)(members...));
    }
  }

  static result_bits run(const slot* slots, std::size_t, std::size_t, result_bits) {
    if constexpr (sizeof...(Team) == 0) {
      return bits_of(invoke(slots));
    } else {
      detail::team_access::scratch_space scratch;
      team alone = detail::team_access::on_core(scratch);
      return bits_of(invoke(slots, alone));
    }
  }

  TANDEM_FN static void serve(const header& task) {
    if constexpr (sizeof...(Team) == 0) {
      [[maybe_unused]] const auto value = invoke(slots_after(task));
      if constexpr (!std::is_void_v<result>) detail::gpu::store_result(task.result, value);
    } else {
      team members = detail::team_access::on_device();
      [[maybe_unused]] const auto value = invoke(slots_after(task), members);
      if (!std::is_void_v<result> && detail::gpu::place_in_team().rank == 0)
        detail::gpu::store_result(task.result, value);
    }
  }
};

template <class Call>
struct for_each {
  using result = void;

  static result_bits run(const slot* slots, std::size_t begin, std::size_t end, result_bits) {
    with_body(Call(slots), end, [=](const auto& body) { body.each(begin, end, [](auto once) { once(); }); });
    return {};
  }

  TANDEM_FN static void serve(const header& loop, bool in_launch = false) {
    const loop_start<Call> start(in_launch);
    if (!start.before_call()) return;
    with_body_on_device(Call(slots_after(loop), in_launch), loop.iterations,
                        [&](const auto& body) { detail::gpu::for_each_in_share(loop.iterations, body, start); });
  }
};

template <class Call, class Element>
struct stored : Call {
  using value = Element;
  static_assert(!std::is_void_v<value>, "the kernel of a map must return a number");

  TANDEM_FN explicit stored(const slot* slots, bool in_launch = false)
      : Call(slots, in_launch), output(from_bits<value*>(slots[Call::slot_count].bits)) {}
  TANDEM_FN void operator()(std::size_t i, point at, bool in_all) const {
    if constexpr (!std::is_void_v<value>) output[i] = static_cast<value>(Call::operator()(i, at, in_all));
  }

  value* output;
};

template <class Call, class Element = loop_result<Call>>
struct map : for_each<stored<Call, Element>> {
  using result = typename stored<Call, Element>::value;
};

template <class Call>
struct combiner {
  static constexpr bool commutative = Call::commutes;

  template <class T>
  TANDEM_FN T operator()(T a, T b) const {
    return Call::combine(a, b);
  }
};

template <class Call>
struct reduce {
  using result = loop_result<Call>;
  using total = widened<result>;
  static_assert(!std::is_void_v<result>, "the kernel of a reduction must return a number");

  static result_bits combine(result_bits a, result_bits b) {
    return bits_of(combiner<Call>{}(value_in<total>(a), value_in<total>(b)));
  }

  static result_bits run(const slot* slots, std::size_t begin, std::size_t end, result_bits before) {
    return with_body(Call(slots), end, [=](const auto& body) {
      auto sum = value_in<total>(before);
      body.each(begin, end, [&](auto once) { sum = combiner<Call>{}(sum, static_cast<total>(once())); });
      return bits_of(sum);
    });
  }

  TANDEM_FN static void serve(const header& loop, bool in_launch = false) {
    const loop_start<Call> start(in_launch);
    if (!start.before_call()) return;
    const slot* const values = slots_after(loop);
    combiner<Call> combine_totals;
    with_body_on_device(Call(values, in_launch), loop.iterations, [&](const auto& body) {
      detail::reduce_by_threads<false>(
          loop.iterations, wire::most_chunks, value_in<total>(values[Call::slot_count]), combine_totals, loop.result,
          [&](std::size_t i) { return static_cast<total>(body(i)); }, start, in_launch);
    });
  }
};

// One pass of a reduction along an axis. Each iteration folds one piece of the axis, in order.
template <class Call>
class along {
 public:
  using result = typename reduce<Call>::total;

  static result_bits combine(result_bits a, result_bits b) { return reduce<Call>::combine(a, b); }

  [[gnu::flatten]] static result_bits run(const slot* slots, std::size_t begin, std::size_t end, result_bits) {
    const along pass(slots, false);
    for (std::size_t each = begin; each < end; ++each) pass.fold(each);
    return {};
  }

  TANDEM_FN static void serve(const header& loop, bool in_launch = false) {
    const loop_start<Call> start(in_launch);
    if (!start.before_call()) return;
    const along pass(slots_after(loop), in_launch);
    detail::gpu::for_each_in_share(loop.iterations, [&](std::size_t each) { pass.fold(each); }, start);
  }

 private:
  TANDEM_FN along(const slot* slots, bool in_launch) : call_(slots, in_launch), own_(slots + Call::slot_count) {}

  TANDEM_FN void fold(std::size_t each) const {
    namespace at = wire::along_slot;
    const std::size_t length = own_[at::length_and_inner].bits, inner = own_[at::length_and_inner].size;
    const std::size_t piece = own_[at::piece_and_axis].bits, axis = own_[at::piece_and_axis].size;
    const std::size_t pieces = length > piece ? (length - 1) / piece + 1 : 1;
    const std::size_t line = each / inner, first = line % pieces * piece;
    const std::size_t count = length - first < piece ? length - first : piece;
    const std::size_t start = (line / pieces * length + first) * inner + each % inner;

    auto sum = value_in<result>(own_[at::identity]);
    if (const auto* const partials = from_bits<const result*>(own_[at::partials].bits)) {
      for (std::size_t k = 0; k < count; ++k) sum = Call::combine(sum, partials[start + k * inner]);
    } else if (count != 0) {
      point next = call_.space.point_of(start);
      for (std::size_t k = 0; k < count; ++k) {
        sum = Call::combine(sum, static_cast<result>(call_(start + k * inner, next, false)));
        for (std::size_t other = 0; other < 3; ++other) next.along[other] += other == axis ? 1 : 0;
      }
    }
    from_bits<result*>(own_[at::output].bits)[each] = sum;
  }

  Call call_;
  const slot* own_;
};

template <class Form>
TANDEM_FN void serve(const void* wire) {
  Form::serve(*static_cast<const header*>(wire));
}

template <class Form>
constexpr wire::exports exports_of(const char* (*spelling)(), const void* (*entry)(), const void* (*launch)()) {
  wire::exports made{&Form::run, nullptr, &serve<Form>, false, {}, spelling, entry, launch};
  if constexpr (requires { &Form::combine; }) made.combine = &Form::combine;
  if constexpr (!std::is_void_v<typename Form::result>) {
    made.returns = true;
    made.result = type_of<typename Form::result>();
  }
  return made;
}

}  // namespace tandem::kernels::forms
