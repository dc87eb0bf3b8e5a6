// Complex numbers for kernels. A GPU cannot run std::complex, and the cores' compiler may not have CUDA's.
#pragma once

#include <tandem/kernels/float16.hpp>

#include <cmath>

namespace tandem::kernels::numbers {

template <class T>
concept real_number = std::is_arithmetic_v<T> || std::is_same_v<T, float16>;

// Laid out as NumPy's, and named as the standard's. Unlike that, it mixes with numbers of any type.
template <class Part>
class complex_number {
 public:
  complex_number() = default;
  template <real_number Real, real_number Imaginary = Part>
  TANDEM_FN complex_number(Real real, Imaginary imaginary = {})
      : real_(static_cast<Part>(real)), imaginary_(static_cast<Part>(imaginary)) {}
  template <class Other>
  TANDEM_FN complex_number(complex_number<Other> other) : complex_number(other.real(), other.imag()) {}

  TANDEM_FN Part real() const { return real_; }
  TANDEM_FN Part imag() const { return imaginary_; }

  TANDEM_FN complex_number operator+() const { return *this; }
  TANDEM_FN complex_number operator-() const { return {-real_, -imaginary_}; }

  template <class T>
  TANDEM_FN complex_number& operator+=(T other) {
    return *this = *this + other;
  }
  template <class T>
  TANDEM_FN complex_number& operator-=(T other) {
    return *this = *this - other;
  }
  template <class T>
  TANDEM_FN complex_number& operator*=(T other) {
    return *this = *this * other;
  }
  template <class T>
  TANDEM_FN complex_number& operator/=(T other) {
    return *this = *this / other;
  }

 private:
  Part real_ = 0, imaginary_ = 0;
};

using complex64 = complex_number<float>;
using complex128 = complex_number<double>;

template <class T>
inline constexpr bool is_complex = std::is_same_v<T, complex64> || std::is_same_v<T, complex128>;

template <class T>
concept any_number = real_number<T> || is_complex<T>;

template <class T>
inline constexpr bool has_double_precision = std::is_same_v<T, double> || std::is_same_v<T, complex128>;

// The type of an operation on two numbers, of which at least one is complex.
template <any_number A, any_number B>
  requires(is_complex<A> || is_complex<B>)
using mixed = std::conditional_t<has_double_precision<A> || has_double_precision<B>, complex128, complex64>;

template <class A, class B, class Z = mixed<A, B>>
TANDEM_FN Z operator+(A left, B right) {
  const Z a = left, b = right;
  return {a.real() + b.real(), a.imag() + b.imag()};
}

template <class A, class B, class Z = mixed<A, B>>
TANDEM_FN Z operator-(A left, B right) {
  const Z a = left, b = right;
  return {a.real() - b.real(), a.imag() - b.imag()};
}

template <class A, class B, class Z = mixed<A, B>>
TANDEM_FN Z operator*(A left, B right) {
  const Z a = left, b = right;
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// Smith's method, which does not square the divisor, and so does not overflow early.
template <class A, class B, class Z = mixed<A, B>>
TANDEM_FN Z operator/(A left, B right) {
  const Z a = left, b = right;
  if (b.imag() == 0) return {a.real() / b.real(), a.imag() / b.real()};
  if (std::fabs(b.real()) >= std::fabs(b.imag())) {
    const auto ratio = b.imag() / b.real(), divisor = b.real() + b.imag() * ratio;
    return {(a.real() + a.imag() * ratio) / divisor, (a.imag() - a.real() * ratio) / divisor};
  }
  const auto ratio = b.real() / b.imag(), divisor = b.imag() + b.real() * ratio;
  return {(a.real() * ratio + a.imag()) / divisor, (a.imag() * ratio - a.real()) / divisor};
}

template <class A, class B, class Z = mixed<A, B>>
TANDEM_FN bool operator==(A left, B right) {
  const Z a = left, b = right;
  return a.real() == b.real() && a.imag() == b.imag();
}

template <class T>
TANDEM_FN T real(complex_number<T> z) {
  return z.real();
}

template <class T>
TANDEM_FN T imag(complex_number<T> z) {
  return z.imag();
}

template <class T>
TANDEM_FN T abs(complex_number<T> z) {
  return std::hypot(z.real(), z.imag());
}

template <class T>
TANDEM_FN T arg(complex_number<T> z) {
  return std::atan2(z.imag(), z.real());
}

template <class T>
TANDEM_FN T norm(complex_number<T> z) {
  return z.real() * z.real() + z.imag() * z.imag();
}

template <class T>
TANDEM_FN complex_number<T> conj(complex_number<T> z) {
  return {z.real(), -z.imag()};
}

template <class T>
TANDEM_FN complex_number<T> exp(complex_number<T> z) {
  const T length = std::exp(z.real());
  if (z.imag() == 0) return {length, z.imag()};
  return {length * std::cos(z.imag()), length * std::sin(z.imag())};
}

template <class T>
TANDEM_FN complex_number<T> log(complex_number<T> z) {
  return {std::log(abs(z)), arg(z)};
}

template <class T>
TANDEM_FN complex_number<T> sqrt(complex_number<T> z) {
  if (z == 0) return {0, z.imag()};
  const T larger = std::sqrt(abs(z) / 2 + std::fabs(z.real()) / 2), smaller = std::fabs(z.imag()) / (2 * larger);
  if (z.real() >= 0) return {larger, std::copysign(smaller, z.imag())};
  return {smaller, std::copysign(larger, z.imag())};
}

template <class T>
TANDEM_FN complex_number<T> sin(complex_number<T> z) {
  return {std::sin(z.real()) * std::cosh(z.imag()), std::cos(z.real()) * std::sinh(z.imag())};
}

template <class T>
TANDEM_FN complex_number<T> cos(complex_number<T> z) {
  return {std::cos(z.real()) * std::cosh(z.imag()), -std::sin(z.real()) * std::sinh(z.imag())};
}

// A small whole exponent is worked out by multiplying, which is exact where it can be.
template <class A, class B, class Z = mixed<A, B>>
TANDEM_FN Z pow(A left, B right) {
  Z base = left;
  const Z exponent = right;
  const auto times = std::fabs(exponent.real());
  if (exponent.imag() == 0 && times < 100 && times == std::floor(times)) {
    Z power = 1;
    for (auto bits = static_cast<unsigned>(times); bits != 0; bits /= 2, base *= base) {
      if (bits % 2 != 0) power *= base;
    }
    return exponent.real() < 0 ? 1 / power : power;
  }
  return base == 0 && exponent.real() > 0 ? Z() : exp(exponent * log(base));
}

}  // namespace tandem::kernels::numbers
