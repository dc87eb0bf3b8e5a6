// The <cmath> of a kernel. See library.hpp.
//
// Invariant: a call has the same type under all compilers, since only the host's tells what a kernel returns.
#pragma once

#include <tandem/kernels/std/library.hpp>

#if defined(__CUDACC_RTC__) || defined(__HIP__)  // which have the functions by now
#define INFINITY __builtin_bit_cast(float, 0x7F800000)
#define HUGE_VALF INFINITY
#define HUGE_VAL __builtin_bit_cast(double, 0x7FF0000000000000)
#define NAN __builtin_bit_cast(float, 0x7FC00000)
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#else
#include <math.h>  // C's
#undef isfinite
#undef isinf
#undef isnan
#undef signbit
#endif

#if defined(__CUDACC_RTC__)
#define TANDEM_BUILT_IN(name) ::name
#define TANDEM_GLOBAL(name)
#else
#define TANDEM_BUILT_IN(name) __builtin_##name
#define TANDEM_GLOBAL(name) using std::name;
#endif

namespace std {

// The type in which a function takes these numbers. One that is not arithmetic is a float16.
template <convertible_to<double>... T>
using promoted = conditional_t<((is_integral_v<T> || is_same_v<T, double>) || ...), double, float>;

}  // namespace std

// A body finds the name in the prelude, where it hides the global one.
#define TANDEM_MATH(name, parameters, ...)           \
  namespace std {                                    \
  template <class... T, class Real = promoted<T...>> \
  auto name parameters {                             \
    __VA_ARGS__;                                     \
  }                                                  \
  }                                                  \
  namespace tandem::kernels::prelude {               \
  using std::name;                                   \
  }                                                  \
  TANDEM_GLOBAL(name)

#define TANDEM_EITHER(name, parameters, ...)                                                    \
  TANDEM_MATH(name, parameters, if constexpr (sizeof(Real) == 4) return ::name##f(__VA_ARGS__); \
              else return ::name(__VA_ARGS__))
#define TANDEM_REAL(name) TANDEM_EITHER(name, (T... x), static_cast<Real>(x)...)
#define TANDEM_TEST(name) TANDEM_MATH(name, (T... x), return TANDEM_BUILT_IN(name)(static_cast<Real>(x)...) != 0)

// clang-format off
TANDEM_REAL(acos) TANDEM_REAL(acosh) TANDEM_REAL(asin) TANDEM_REAL(asinh) TANDEM_REAL(atan) TANDEM_REAL(atan2)
TANDEM_REAL(atanh) TANDEM_REAL(cbrt) TANDEM_REAL(ceil) TANDEM_REAL(copysign) TANDEM_REAL(cos) TANDEM_REAL(cosh)
TANDEM_REAL(erf) TANDEM_REAL(erfc) TANDEM_REAL(exp) TANDEM_REAL(exp2) TANDEM_REAL(expm1) TANDEM_REAL(fabs)
TANDEM_REAL(fdim) TANDEM_REAL(floor) TANDEM_REAL(fma) TANDEM_REAL(fmax) TANDEM_REAL(fmin) TANDEM_REAL(fmod)
TANDEM_REAL(hypot) TANDEM_REAL(ilogb) TANDEM_REAL(lgamma) TANDEM_REAL(llrint) TANDEM_REAL(llround) TANDEM_REAL(log)
TANDEM_REAL(log10) TANDEM_REAL(log1p) TANDEM_REAL(log2) TANDEM_REAL(logb) TANDEM_REAL(lrint) TANDEM_REAL(lround)
TANDEM_REAL(nearbyint) TANDEM_REAL(nextafter) TANDEM_REAL(pow) TANDEM_REAL(remainder) TANDEM_REAL(rint)
TANDEM_REAL(round) TANDEM_REAL(sin) TANDEM_REAL(sinh) TANDEM_REAL(sqrt) TANDEM_REAL(tan) TANDEM_REAL(tanh)
TANDEM_REAL(tgamma) TANDEM_REAL(trunc)
TANDEM_TEST(isfinite) TANDEM_TEST(isinf) TANDEM_TEST(isnan) TANDEM_TEST(signbit)
// clang-format on

#undef TANDEM_TEST
#undef TANDEM_REAL
#undef TANDEM_EITHER
#undef TANDEM_MATH
#undef TANDEM_GLOBAL
#undef TANDEM_BUILT_IN

                                        namespace std {

  template <convertible_to<double> T>
  auto abs(T x) {
    if constexpr (is_integral_v<T>) {
      return x < 0 ? -x : +x;
    } else {
      return std::fabs(x);
    }
  }

  template <class T, class Real = promoted<T>>
  Real ldexp(T x, int exponent) {
    return sizeof(Real) == 4 ? ::ldexpf(float(x), exponent) : Real(::ldexp(double(x), exponent));
  }

  template <class T, class Real = promoted<T>>
  Real frexp(T x, int* exponent) {
    return Real(::frexp(double(x), exponent));
  }

  template <class Real>
  Real modf(type_identity_t<Real> x, Real * whole) {
    double wide = 0;
    const double part = ::modf(double(x), &wide);
    *whole = Real(wide);
    return Real(part);
  }

  template <class A, class B, class T, class Real = promoted<A, B, T>>
  Real lerp(A a, B b, T t) {
    return t == 1 ? Real(b) : Real(a) + Real(t) * (Real(b) - Real(a));
  }

  template <class T>
  struct numeric_limits {
    static_assert(is_arithmetic_v<T>);
    static constexpr T max() { return either(0x1.fffffep127F, 0x1.fffffffffffffp1023, all_bits >> is_signed_v<T>); }
    static constexpr T min() { return either(0x1p-126F, 0x1p-1022, is_signed_v<T> ? ~(all_bits >> 1) : 0); }
    static constexpr T lowest() { return is_integral_v<T> ? min() : -max(); }
    static constexpr T epsilon() { return either(0x1p-23F, 0x1p-52, 0); }
    static constexpr T infinity() { return either(HUGE_VALF, HUGE_VAL, 0); }
    static constexpr T quiet_NaN() { return either(NAN, double(NAN), 0); }

   private:
    static constexpr uint64_t all_bits = UINT64_MAX >> (64 - 8 * sizeof(T));

    static constexpr T either(float narrow, double wide, uint64_t whole) {
      return is_integral_v<T> ? T(whole) : sizeof(T) == 4 ? T(narrow) : T(wide);
    }
  };

}  // namespace std

namespace tandem::kernels::prelude {
using std::abs, std::frexp, std::ldexp, std::lerp, std::modf;
}
