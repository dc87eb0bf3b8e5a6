// What the body of a kernel sees, besides the folder std/ and the names in namespace tandem.
#pragma once

#include <tandem/atomic.hpp>
#include <tandem/kernels/complex.hpp>
#include <tandem/team.hpp>

#include <cstdint>

namespace tandem::kernels::prelude {

using numbers::complex128;
using numbers::complex64;
using numbers::float16;

template <class T>
concept fractional = numbers::real_number<T> && !std::is_integral_v<T>;

#if defined(__HIP__)  // see tandem::fail
#define TANDEM_FAILS
#else
#define TANDEM_FAILS [[noreturn]]
#endif

TANDEM_FAILS [[gnu::noinline, gnu::cold]] TANDEM_FN inline void refuse_index(const char* complaint) { fail(complaint); }

#if defined(__CUDA_ARCH__)
// A launch has no lease to end. A call would cost it so many registers that only five teams of eight would fit.
[[noreturn]] __device__ __forceinline__ void refuse_index_in_launch(const char* complaint) {
  detail::gpu::note_failure(complaint);
  detail::gpu::machine::stop_thread();
}
#endif

// What a view does about a wrong index.
struct refusal {
  const char* complaint;
  bool in_launch;

  // Otherwise NVRTC inlines it late, keeps the whole view in memory until then, and so drops no test from a loop.
  TANDEM_FAILS [[gnu::always_inline]] TANDEM_FN void operator()() const {
#if defined(__CUDA_ARCH__)
    if (in_launch) refuse_index_in_launch(complaint);
#endif
    refuse_index(complaint);
  }
};

// Unlike Tandem's own views it always tests an index, since a wrong one would end the whole interpreter.
template <class T>
class view {
 public:
  TANDEM_FN view(T* data, std::size_t size, refusal refuse) : data_(data), size_(size), refuse_(refuse) {
#if defined(__CUDA_ARCH__)
    __builtin_assume(__isGlobal(data));  // such loads are cheaper than those that might be of scratch memory
#endif
  }
  view(const view&) = default;
  view& operator=(const view&) & = default;  // to assign to a slice would copy no element
  template <std::same_as<const T> Constant>
  TANDEM_FN operator view<Constant>() const {
    return {data_, size_, refuse_};
  }

  // If `is_inside`, the compiler can drop the test wherever the index is plainly this one.
  TANDEM_FN view vouching_for(std::size_t i, bool is_inside) const {
    view same = *this;
#if defined(__CUDA_ARCH__)
    if (is_inside) __builtin_assume(i < size_);  // which costs other indices nothing, but which g++ does not follow
#else
    same.vouched_ = i;
    same.vouches_ = is_inside;
#endif
    return same;
  }

  TANDEM_FN T* data() const { return data_; }
  // Signed, as `i` is, so that arithmetic on the two does not wrap around.
  TANDEM_FN int64_t size() const { return static_cast<int64_t>(size_); }
  TANDEM_FN T* begin() const { return data_; }
  TANDEM_FN T* end() const { return data_ + size_; }

  TANDEM_FN T& operator[](std::size_t i) const {
    if (i >= size_ && (!vouches_ || i != vouched_)) refuse_();
    return data_[i];
  }
  template <fractional Index>
  void operator[](Index) const = delete;
  template <class... Indices>
  void operator()(Indices...) const = delete;

  TANDEM_FN view slice(std::size_t offset, std::size_t count) const {
    if (offset > size_ || count > size_ - offset) refuse_();
    return {data_ + offset, count, refuse_};
  }

 protected:
  [[gnu::always_inline]] TANDEM_FN refusal refuse() const { return refuse_; }

 private:
  T* data_;
  std::size_t size_;
  refusal refuse_;
  std::size_t vouched_ = 0;
  bool vouches_ = false;
};

// A number for each axis.
template <std::size_t Rank>
struct coordinates {
  int64_t along[Rank];
};

// The indices of an iteration.
using point = coordinates<3>;

// A view whose parameter declares a shape. Views that share the name of an extent get the very same value, which is
// also the body's constant. So the compiler can drop a test that a loop's bound or a condition has made already.
template <class T, std::size_t Rank>
class shaped_view : public view<T> {
 public:
  // The first `vouched_axes` of `at` are inside. So the compiler can drop both tests of an index that is plainly one of
  // them, and one test of its neighbour.
  TANDEM_FN shaped_view(view<T> flat, coordinates<Rank> extents, point at = {}, std::size_t vouched_axes = 0)
      : view<T>(flat), extents_(extents), vouched_(at), vouched_axes_(vouched_axes) {}

  template <std::integral... Whole>
    requires(sizeof...(Whole) == Rank)
  [[gnu::always_inline]] TANDEM_FN T& operator()(Whole... indices) const {
    return this->data()[offset<0>(0, static_cast<int64_t>(indices)...)];
  }
  template <class... Indices>
  void operator()(Indices...) const = delete;

 private:
  template <std::size_t Axis>
  [[gnu::always_inline]] TANDEM_FN int64_t offset(int64_t outer, int64_t index, auto... rest) const {
    const int64_t extent = extents_.along[Axis];
    const bool is_vouched = Axis < vouched_axes_;
    const int64_t inside = vouched_.along[Axis % 3];
    if (index < 0 && (!is_vouched || index < inside)) this->refuse()();
    if (index >= extent && (!is_vouched || index > inside)) this->refuse()();
    if constexpr (sizeof...(rest) == 0) {
      return outer * extent + index;
    } else {
      return offset<Axis + 1>(outer * extent + index, rest...);
    }
  }

  coordinates<Rank> extents_;
  point vouched_;
  std::size_t vouched_axes_;
};

template <class T>
using in = view<const T>;
template <class T>
using out = view<T>;
template <class T>
using inout = view<T>;

// Whether a < b by value. The operator takes a negative number for a huge one when the other is unsigned.
template <class A, class B>
TANDEM_FN constexpr bool is_below(A a, B b) {
  if constexpr (std::is_integral_v<A> && std::is_signed_v<A> && std::is_unsigned_v<B>) {
    return a < 0 || static_cast<uint64_t>(a) < b;
  } else if constexpr (std::is_unsigned_v<A> && std::is_integral_v<B> && std::is_signed_v<B>) {
    return b > 0 && a < static_cast<uint64_t>(b);
  } else {
    return a < b;
  }
}

template <class T>
TANDEM_FN constexpr bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// A float16 counts as a float beside any other type.
template <class T, class Other>
using beside = std::conditional_t<std::is_same_v<T, float16> && !std::is_same_v<Other, float16>, float, T>;

// The types that hold the greater and the lesser of two numbers.
template <class A, class B>
using greater_of = std::common_type_t<beside<A, B>, beside<B, A>>;
template <class A, class B, class Common = greater_of<A, B>>
using lesser_of =
    typename std::conditional_t<std::is_unsigned_v<Common> && (std::is_signed_v<A> || std::is_signed_v<B>),
                                std::make_signed<Common>, std::type_identity<Common>>::type;

// These take numbers of different types, on any processor, and pass a NaN on.
template <class A, class B, class Result = lesser_of<A, B>>
TANDEM_FN constexpr Result min(A a, B b) {
  return prelude::is_below(b, a) || prelude::is_nan(b) ? static_cast<Result>(b) : static_cast<Result>(a);
}
template <class A, class B, class Result = greater_of<A, B>>
TANDEM_FN constexpr Result max(A a, B b) {
  return prelude::is_below(a, b) || prelude::is_nan(b) ? static_cast<Result>(b) : static_cast<Result>(a);
}
template <class T, class Low, class High>
TANDEM_FN constexpr auto clamp(T value, Low low, High high) {
  return prelude::min(prelude::max(value, low), high);
}

}  // namespace tandem::kernels::prelude
