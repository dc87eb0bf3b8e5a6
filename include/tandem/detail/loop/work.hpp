// The work of runtime::reduce, and of runtime::for_each as a reduction of nothing.
#pragma once

#include <tandem/detail/kind.hpp>
#include <tandem/detail/loop/cores.hpp>
#include <tandem/detail/loop/device_loop.hpp>
#include <tandem/detail/loop/ordered_work.hpp>
#include <tandem/detail/loop/space.hpp>

namespace tandem::detail {

struct combine_nothing {
  TANDEM_FN nothing operator()(nothing, nothing) const { return {}; }
};

template <class T>
using loop_result = std::conditional_t<std::is_same_v<T, nothing>, void, T>;

template <class Call, class Space, class T, class Combine, bool Team, bool Sendable>
class loop_work : Call {
  static constexpr bool reduces = !std::is_same_v<T, nothing>;

 public:
  using result = loop_result<T>;
  using typename Call::callable;
  using device = device_loop<typename Call::format, Space, T, Combine, Team, reduces>;
  static constexpr bool declares = Call::declares || Space::results != 0;
  static constexpr work_traits traits{.sendable = Sendable, .loop = true};
  static constexpr unsigned results = Call::results + Space::results;
  static constexpr unsigned results_on_device = Call::results_on_device + Space::results;
  static constexpr std::size_t combine_at = round_up(device::call_at + Call::format::size, device::alignment);
  static constexpr std::size_t args_size = combine_at + callable_bytes<Combine>;

  static std::optional<std::size_t> length_of(const void* payload) {
    return payload_layout<loop_work>::work(payload).space_.length();
  }
  static constexpr auto shortener() -> void (*)(void*, std::size_t) {
    if constexpr (Sendable && !reduces && Space::results == 0 && Call::writes_only_tiles()) {
      return [](void* payload, std::size_t length) { payload_layout<loop_work>::work(payload).space_.shorten(length); };
    } else {
      return nullptr;
    }
  }
  static constexpr grid_kind grid{.length = &length_of,
                                  .has_fixed_length = Space::results == 0,
                                  .takes_team = Team,
                                  .most_chunks = device::most_chunks,
                                  .has_gate = true,
                                  .writes = device::writes,
                                  .has_one_pass = device::has_one_pass,
                                  .shorten = shortener()};

  template <class Length, class C, class... Parts>
  loop_work(binding_site site, Length&& length, T identity, C&& combine, Parts&&... call)
      : Call(site, std::forward<Parts>(call)...),
        space_(site, std::forward<Length>(length)),
        identity_(std::move(identity)),
        combine_(std::forward<C>(combine)) {}

  void declare(task_accesses& sink) const {
    Call::declare(sink);
    space_.declare(sink);
  }

  unsigned magnitude() const { return Call::magnitude() + space_.magnitude(); }

  static constexpr bool needs_survey() { return Call::needs_survey() || is_surveyed<Combine>; }
  void survey(argument_survey& sink) const {
    Call::survey(sink);
    survey_value(sink, 0, combine_);
  }

  void pack(void* args, const packing& how) const {
    ::new (args) typename device::header{space_.pack(how), combine_at, identity_};
    Call::pack(static_cast<char*>(args) + device::call_at, how);
    pack_callable(args, combine_at, combine_);
  }

  void run([[maybe_unused]] void* payload) {
    [[maybe_unused]] T total = run_on_cores<T>(*this, space_.pack({}).indices().size);
    if constexpr (reduces) static_cast<std::optional<T>*>(payload)->emplace(std::move(total));
  }

  // For run_on_cores().
  static constexpr bool divides_to_find_indices = Space::rank > 1;
  static constexpr bool commutative = commutes<Combine, T>;
  const T& identity() const { return identity_; }
  Combine& combine() { return combine_; }
  template <class Total>
  void run_range(index_range range, Total& total) {
    this->lend([&](auto& fn, auto&&... arguments) {
      fold<std::remove_cvref_t<decltype(arguments)>...>(range, total, fn, arguments...);
    });
  }

 private:
  template <class... Arguments, class Total, class Fn>
  void fold(index_range range, Total& total, Fn& fn, loop_local<Arguments>... arguments) {
    if constexpr (Team) {
      team_access::scratch_space scratch;
      team alone = team_access::on_core(scratch, device::scratch_size);
      fold_values(range, total, [&](auto... at) {
        team_access::free_scratch(alone);
        return fn(alone, at..., for_iteration(arguments, at...)...);
      });
    } else {
      fold_values(range, total, [&](auto... at) { return fn(at..., for_iteration(arguments, at...)...); });
    }
  }

  template <class Body>
  void fold_values(index_range range, [[maybe_unused]] T& total, Body body) {
    const auto indices = space_.pack({}).indices();
    if constexpr (reduces) {
      T sum = std::move(total);
      indices.visit_range(range.begin, range.end, [&](auto... at) { sum = combine_(std::move(sum), body(at...)); });
      total = std::move(sum);
    } else {
      indices.visit_range(range.begin, range.end, body);
    }
  }

  template <class Body>
  void fold_values(index_range range, interleaved_fold<T>& parts, Body body) {
    parts.add(range, [&](T& part, std::size_t i) { part = combine_(T(part), body(i)); });
  }

  Space space_;
  [[no_unique_address]] T identity_;
  [[no_unique_address]] Combine combine_;
};

template <class Call, class Space, class T, class Combine, class Signature, bool Sendable>
using work_over =
    std::conditional_t<is_loop_order<Space>,
                       ordered_work<Call, Space, Signature::takes_team, Signature::takes_earlier, Sendable>,
                       loop_work<Call, Space, T, Combine, Signature::takes_team, Sendable>>;

template <class Policy, class Space, class T, class Combine, class Fn, class... Arguments>
using loop_work_of =
    work_over<call_of<Fn, loop_indices<Space::rank>, Arguments...>, Space, T, std::decay_t<Combine>,
              signature_of<Fn, loop_indices<Space::rank>, Arguments...>, Policy::where != placement::cpu>;

}  // namespace tandem::detail
