// The work of runtime::submit: one call, by one thread or one team.
#pragma once

#include <tandem/detail/kind.hpp>
#include <tandem/detail/native_work.hpp>

namespace tandem::detail {

// The device's side of it.
template <class Format, class R, bool Team>
struct device_call {
  using callable = typename Format::callable;
  static constexpr std::size_t alignment = Format::alignment;
  static constexpr unsigned team_size = Team ? team_size_of<callable>() : 0;
  static constexpr std::size_t scratch_size = scratch_size_of<callable>();
  static constexpr std::size_t team_memory = Team ? scratch_size + gpu::reduce_bytes : 0;
  static constexpr bool is_team = Team, is_heavy = exceeds_workers<callable, team_size>, is_grid = false;

  TANDEM_FN static void execute(const void* args, [[maybe_unused]] void* result) {
    if constexpr (Team) {
      team members = team_access::on_device<team_size>(scratch_size);
      finish(result, team_access::place_of(members).rank == 0, [&]() -> R { return Format::invoke(args, members); });
    } else {
      finish(result, true, [&]() -> R { return Format::invoke(args); });
    }
  }

  template <class Call>
  TANDEM_FN static void finish([[maybe_unused]] void* result, [[maybe_unused]] bool stores, Call call) {
    if constexpr (std::is_void_v<R>) {
      call();
    } else if (const R value = call(); stores) {
      gpu::store_result(result, value);
    }
  }
};

// A recorded task keeps its arguments for the next time.
template <class Call, class R, bool Team, bool Sendable, bool Recorded>
struct single_work : Call {
  using Call::Call;
  using result = R;
  using device = device_call<typename Call::format, R, Team>;
  static constexpr work_traits traits{.sendable = Sendable};
  static constexpr std::size_t args_size = Call::format::size;

  void run(void* payload) {
    if constexpr (Team) {
      team_access::scratch_space scratch;
      team alone = team_access::on_core(scratch, device::scratch_size);
      run_with(payload, alone);
    } else {
      run_with(payload);
    }
  }

  template <class... Lead>
  void run_with([[maybe_unused]] void* payload, Lead&... lead) {
    if constexpr (Recorded && !std::is_void_v<R>) {
      this->lend([&](auto& fn, auto&&... arguments) {
        static_cast<std::optional<R>*>(payload)->emplace(fn(lead..., arguments...)), keep_parameters_alive();
      });
    } else if constexpr (Recorded) {
      // One expression, so that the parameters outlive the wait.
      this->lend([&](auto& fn, auto&&... arguments) { fn(lead..., arguments...), keep_parameters_alive(); });
    } else if constexpr (std::is_void_v<R>) {
      this->consume([] { keep_parameters_alive(); }, lead...);
    } else {
      const auto finish = [payload](auto&& value) {
        static_cast<std::optional<R>*>(payload)->emplace(static_cast<decltype(value)>(value));
        keep_parameters_alive();
      };
      this->consume(finish, lead...);
    }
  }

  static void keep_parameters_alive() {
    if constexpr (Call::has_owning_parameter) outlast_children();
  }
};

template <class Call, class Signature, bool Sendable, bool Recorded>
using work_for =
    std::conditional_t<Signature::takes_stream, native_work<Call, typename Signature::lead, Sendable>,
                       single_work<Call, typename Signature::result, Signature::takes_team, Sendable, Recorded>>;

template <class Policy, bool Recorded, class Fn, class... Arguments>
using single_work_of = work_for<call_of<Fn, void, Arguments...>, signature_of<Fn, void, Arguments...>,
                                Policy::where != placement::cpu, Recorded>;

}  // namespace tandem::detail
