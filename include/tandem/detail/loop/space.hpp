// The iterations of a loop: a length, two or three extents, or a length that a task computes.
//
// A Space keeps what it was given until the loop runs, and then makes an index_space.
#pragma once

#include <tandem/detail/loop/index_space.hpp>
#include <tandem/detail/variable.hpp>

#include <optional>

namespace tandem::detail {

template <std::size_t Rank>
class fixed_space {
 public:
  static constexpr std::size_t rank = Rank;
  static constexpr unsigned results = 0;

  struct packed {
    TANDEM_FN index_space<Rank> indices() const { return all; }
    index_space<Rank> all;
  };

  fixed_space(binding_site, std::size_t n) : all_{n, {}} {}
  fixed_space(binding_site, const extents<(Rank > 1 ? Rank : 2)>& shape) : all_{shape.sizes[0], {}} {
    bool overflows = false, is_empty = all_.size == 0;
    for (std::size_t i = 1; i < Rank; ++i) {
      all_.inner[i - 1] = shape.sizes[i];
      overflows = __builtin_mul_overflow(all_.size, shape.sizes[i], &all_.size) || overflows;
      is_empty = is_empty || shape.sizes[i] == 0;
    }
    if (overflows && !is_empty)
      throw error("the extents of a loop multiply to more iterations than a std::size_t can count");
  }

  void declare(task_accesses&) const {}
  std::optional<std::size_t> length() const { return all_.size; }
  unsigned magnitude() const { return static_cast<unsigned>(std::bit_width(all_.size)); }
  packed pack(const packing&) const { return {all_}; }
  void shorten(std::size_t length) { all_.size = length; }

 private:
  index_space<Rank> all_;
};

// A negative length is 0.
template <class R>
class computed_space {
 public:
  static constexpr std::size_t rank = 1;
  static constexpr unsigned results = 1;

  struct packed {
    TANDEM_FN index_space<1> indices() const {
      const R n = length.get();
      return {n > 0 ? static_cast<std::size_t>(n) : 0, {}};
    }
    result_on_device<R, R> length;
  };

  computed_space(binding_site site, task<R> producer) : length_(site, std::move(producer)) {}

  void declare(task_accesses& sink) const { length_.declare(sink, 0); }
  std::optional<std::size_t> length() const {
    return is_finished(length_.record()) ? std::optional(pack({}).indices().size) : std::nullopt;
  }
  unsigned magnitude() const { return 0; }
  packed pack(const packing& how) const { return {length_.pack(how)}; }

 private:
  result_binding<R, task<R>> length_;
};

// In a recording. The length is never known ahead, since a task that has been sent may yet change it.
template <class R>
class variable_space {
 public:
  static constexpr std::size_t rank = 1;
  static constexpr unsigned results = 1;
  using packed = typename computed_space<R>::packed;

  variable_space(binding_site, recorded_variable<R> length) : length_(length) {}

  void declare(task_accesses& sink) const { length_.declare(sink, 0, access::read); }
  std::optional<std::size_t> length() const { return std::nullopt; }
  unsigned magnitude() const { return 0; }
  packed pack(const packing& how) const { return {{length_.place.address(how), {}}}; }

 private:
  recorded_variable<R> length_;
};

template <class Length>
struct space_for : std::conditional<std::is_convertible_v<Length, std::size_t>, fixed_space<1>, void> {};
template <std::size_t Rank>
struct space_for<extents<Rank>> : std::type_identity<fixed_space<Rank>> {};
template <std::integral R>
struct space_for<task<R>> : std::type_identity<computed_space<R>> {};
template <std::integral R>
struct space_for<recorded_variable<R>> : std::type_identity<variable_space<R>> {};

template <class Length>
using space_of = typename space_for<std::remove_cvref_t<Length>>::type;

// The implicit conversion of a length would warn in Tandem's code, where the user can do nothing about it.
template <class Length>
auto as_length(Length n) {
  if constexpr (std::is_same_v<space_of<Length>, fixed_space<1>>) {
    return static_cast<std::size_t>(n);
  } else {
    return n;
  }
}

}  // namespace tandem::detail
