// What a kernel has of the standard library, under any compiler: as much as Tandem's portable headers use.
//
// NVRTC has no standard library, and g++ takes ten times as long to read its own as to compile a kernel. So this is
// included first, and the standard headers are empty files. No object of these types passes to the rest of Tandem.
#pragma once

#define TANDEM_MINIMAL_STD

#if defined(__CUDACC_RTC__)

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using intptr_t = long;
using uintptr_t = unsigned long;

#define INT8_MIN (-128)
#define INT16_MIN (-32768)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807L
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615UL
#define SIZE_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX

#define __ATOMIC_RELAXED 0
#define __ATOMIC_ACQUIRE 2
#define __ATOMIC_RELEASE 3
#define __ATOMIC_ACQ_REL 4
#define __builtin_memcpy memcpy
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))

// NVRTC ignores [[gnu::noinline]] and [[gnu::always_inline]], on which the registers of a kernel depend. These close
// the brackets early, and say the same in the form that it knows.
#define noinline ignored]] __attribute__((noinline)) [[
#define always_inline ignored]] __attribute__((always_inline)) [[
#undef __forceinline__
#define __forceinline__ inline __attribute__((__always_inline__))

#else

#include <stddef.h>
#include <stdint.h>

extern "C" int printf(const char*, ...);

#if defined(__HIP__)
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#include <__clang_hip_libdevice_declares.h>
#include <__clang_hip_math.h>
// As NVRTC's -default-device does, so that a kernel's helpers need no TANDEM_FN.
#pragma clang force_cuda_host_device begin
#endif

inline void* operator new(size_t, void* place) noexcept { return place; }

#endif

namespace std {

using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t, ::ptrdiff_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;

template <class T>
struct type_identity {
  using type = T;
};
template <class T>
using type_identity_t = typename type_identity<T>::type;

template <bool, class Then, class>
struct conditional : type_identity<Then> {};
template <class Then, class Else>
struct conditional<false, Then, Else> : type_identity<Else> {};
template <bool If, class Then, class Else>
using conditional_t = typename conditional<If, Then, Else>::type;

#define TANDEM_REMOVER(name, pattern)         \
  template <class T>                          \
  struct name : type_identity<T> {};          \
  template <class T>                          \
  struct name<pattern> : type_identity<T> {}; \
  template <class T>                          \
  using name##_t = typename name<T>::type;
TANDEM_REMOVER(remove_const, const T)
TANDEM_REMOVER(remove_volatile, volatile T)
TANDEM_REMOVER(remove_pointer, T*)
TANDEM_REMOVER(remove_lvalue, T&)
#undef TANDEM_REMOVER

template <class T>
struct remove_extent : type_identity<T> {};
template <class T, size_t N>
struct remove_extent<T[N]> : type_identity<T> {};
template <class T>
using remove_extent_t = typename remove_extent<T>::type;
template <class T>
using remove_cv_t = remove_const_t<remove_volatile_t<T>>;
template <class T>
using remove_reference_t = remove_lvalue_t<T&>;
template <class T>
using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;

template <class T>
T&& declval();

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;
template <class T, class... Choices>
inline constexpr bool is_among = (is_same_v<remove_cv_t<T>, Choices> || ...);

template <class T>
inline constexpr bool is_void_v = is_among<T, void>;
template <class T>
inline constexpr bool is_floating_point_v = is_among<T, float, double>;
template <class T>
inline constexpr bool is_unsigned_v = is_among<T, bool, uint8_t, uint16_t, uint32_t, uint64_t, unsigned long long> ||
                                      (is_among<T, char> && static_cast<char>(-1) > 0);
template <class T>
inline constexpr bool is_integral_v =
    is_unsigned_v<T> || is_among<T, char, int8_t, int16_t, int32_t, int64_t, long long>;
template <class T>
inline constexpr bool is_arithmetic_v = is_integral_v<T> || is_floating_point_v<T>;
template <class T>
inline constexpr bool is_signed_v = is_arithmetic_v<T> && !is_unsigned_v<T>;
template <class T>
inline constexpr bool is_const_v = !is_same_v<T, remove_const_t<T>>;
template <class T>
inline constexpr bool is_lvalue_reference_v = !is_same_v<T, remove_lvalue_t<T>>;
template <class T>
inline constexpr bool is_bounded_array_v = !is_same_v<T, remove_extent_t<T>>;
template <class T>
inline constexpr bool is_array_v = is_bounded_array_v<T>;
template <class T>
inline constexpr bool is_trivially_copyable_v = __is_trivially_copyable(T);
template <class From, class To>
inline constexpr bool is_convertible_v = requires(void (*take)(To)) { take(declval<From>()); };

template <class A, class B>
concept same_as = is_same_v<A, B>;
template <class T>
concept integral = is_integral_v<T>;
template <class From, class To>
concept convertible_to = is_convertible_v<From, To>;

template <class A, class B>
using common_type_t = remove_cvref_t<decltype(true ? declval<A>() : declval<B>())>;
template <class Fn, class... Arguments>
using invoke_result_t = decltype(declval<Fn>()(declval<Arguments>()...));
template <class T>
struct make_signed : conditional<sizeof(T) == 4, int, conditional_t<is_same_v<T, uint64_t>, long, long long>> {};

template <class T = void>
struct plus {
  constexpr auto operator()(auto a, auto b) const { return a + b; }
};

template <class T>
constexpr void swap(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

// These are named only by functions that no kernel calls.
template <class>
class span;
class string;
struct runtime_error {};
namespace ranges {
template <class>
inline constexpr bool enable_borrowed_range = false;
}

}  // namespace std
