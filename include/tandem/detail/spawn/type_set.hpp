// Turns a set of task kinds into one function that runs any of them, and a root into an ordinary task.
#pragma once

#include <tandem/detail/rules.hpp>
#include <tandem/detail/single.hpp>
#include <tandem/detail/spawn/kinds.hpp>
#include <tandem/gpu/spawn/warp_worker.hpp>

#include <algorithm>

namespace tandem::detail {

template <class R>
TANDEM_FN void keep_result(spawn_context& context, const R& value) {
  if (context.continuation != gpu::finished_kind) fail("it called then() but did not return what that gave it");
  ::new (context.body) R(value);
}

template <class R>
TANDEM_FN void keep_result(spawn_context& context, const outcome<R>& given) {
  if (!given.deferred_) keep_result(context, given.value_);
}

template <class Run>
TANDEM_FN void run_and_keep(spawn_context& context, Run run) {
  if constexpr (std::is_void_v<decltype(run())>) {
    run();
  } else {
    keep_result(context, run());
  }
}

template <class Kind>
void run_host_only(spawn_context& context) {
  const auto& call = *static_cast<const typename Kind::body*>(context.body);
  if constexpr (std::is_void_v<typename Kind::result>) {
    call.on_host();
  } else {
    keep_result(context, call.on_host());
  }
}

template <class Kind, class Types>
TANDEM_FN void run_kind(spawn_context& context) {
  using input = typename Kind::input;
  if constexpr (Kind::host_only) {
#if !TANDEM_DEVICE_PASS
    static constexpr void (*on_host)(spawn_context&) = &run_host_only<Kind>;
    on_host(context);
#endif
  } else {
    const auto body = *static_cast<const typename Kind::body*>(context.body);
    if constexpr (std::is_void_v<input>) {
      run_and_keep(context, [&] { return Kind::template run<Types>(body, context); });
    } else {
      alignas(input) unsigned char room[gpu::most_children * sizeof(input)];  // NOLINT(bugprone-sizeof-expression)
      input* const end = reinterpret_cast<input*>(room) + gpu::most_children;
      input* begin = end;
      while (const void* const each = take_child_result(context))
        ::new (--begin) input(*static_cast<const input*>(each));
      const results<input> earlier(begin, static_cast<std::size_t>(end - begin));
      run_and_keep(context, [&] { return Kind::template run<Types>(body, context, earlier); });
    }
  }
}

template <class Types>
struct task_type_set;

template <class... Kinds>
struct task_type_set<type_list<void, Kinds...>> {
  using list = type_list<void, Kinds...>;
  template <class Kind>
  using stored_result = std::conditional_t<std::is_void_v<typename Kind::result>, char, typename Kind::result>;

  // NOLINTNEXTLINE(bugprone-sizeof-expression): a result may be a pointer
  static constexpr std::size_t body_bytes =
      std::max({sizeof(typename Kinds::body)..., sizeof(stored_result<Kinds>)...});
  static constexpr std::size_t sector_bytes = 32;  // what a GPU's cache moves
  static constexpr std::size_t frame_bytes = round_up(sizeof(gpu::frame) + body_bytes, sector_bytes);

  // clang-format off
  static_assert((std::is_trivially_copyable_v<typename Kinds::body> && ...), "tandem: a spawned task is copied byte by byte, so its members and parameters must be views or trivially copyable values");
  static_assert((std::is_trivially_copyable_v<stored_result<Kinds>> && ...), "tandem: the result of a spawned task must be trivially copyable");
  static_assert(frame_bytes <= gpu::largest_frame && portable_alignment<typename Kinds::body..., stored_result<Kinds>...>() <= alignof(gpu::frame), "tandem: the arguments and the result of a spawned task may take 496 bytes, aligned to at most 16; pass a view or a pointer");
  static_assert(list::size <= gpu::most_kinds, "tandem: one root may lead to 28 types of task, with a loop counting as two");
  // clang-format on

  static constexpr gpu::task_type_traits traits() {
    return {list::size, frame_bytes, ((unsigned{Kinds::child_kinds::size != 0} << position_of<Kinds, list>) | ...),
            ((unsigned{Kinds::host_only} << position_of<Kinds, list>) | ...),
            ((unsigned{!std::is_void_v<typename Kinds::input>} << position_of<Kinds, list>) | ...)};
  }

  TANDEM_FN static void run_one(unsigned kind, spawn_context& context) {
    static_cast<void>(((kind == position_of<Kinds, list> && (run_kind<Kinds, list>(context), true)) || ...));
  }

  // What every thread of a block runs. A task that fails ends its warp, as in a team.
  TANDEM_FN static void run(const void* lease) {
    constexpr gpu::task_type_traits known = traits();
    gpu::warp_worker(*static_cast<const gpu::tree_lease*>(lease), known)
        .serve([](unsigned kind, spawn_context& context) { run_one(kind, context); });
  }
};

// Has the parameters of a root, so that the rules and bindings of runtime::submit apply to them.
template <class Fn, class Parameters = typename call_kind<Fn>::parameters>
struct root_signature;

template <class Fn, class... Parameters>
struct root_signature<Fn, type_list<Parameters...>> {
  using body = typename call_kind<Fn>::body;
  TANDEM_FN body operator()(Parameters... arguments) const { return body::of(fn, arguments...); }
  Fn fn;
};

template <class Types, class Compiler>
inline constexpr gpu_kind gpu_kind_of<task_type_set<Types>, Compiler> = {
    .host_entry = &task_type_set<Types>::run,
    .launch_symbol = Compiler::template tree_launch_symbol<task_type_set<Types>>,
    .args_size = sizeof(gpu::tree_lease),
    .team_size = gpu::most_warps_in_block * 32};

// A root is never sent through a ring. Its kind only tells placement whether there is code for the device.
struct tree_root {};

inline const void* no_entry() { return nullptr; }

template <class Compiler>
inline constexpr gpu_kind gpu_kind_of<tree_root, Compiler> = {
    .device_symbol = std::is_same_v<Compiler, host_compiler> ? nullptr : &no_entry};

// It starts on a core wherever its tasks run.
template <class Fn, class Call, class Policy>
struct tree_work : Call {
  using Call::Call;
  using callable = Fn;
  using result = typename call_kind<Fn>::result;
  using kinds = task_type_set<type_set_of<Fn>>;
  static constexpr bool portable = Policy::where != placement::cpu;
  static constexpr work_traits traits{.sendable = portable, .counted = false, .starts_on_core = true};

  using part = tree_root;

  void survey(argument_survey& sink) const {
    Call::survey(sink);
    if (kinds::traits().host_only != 0) overlook_pointers(sink);  // they may be meant for those tasks
  }

  static constexpr const gpu_kind* on_device() {
    if constexpr (portable) return &gpu_kind_of<kinds, typename Policy::compiler>;
    return nullptr;
  }

  void run([[maybe_unused]] void* payload) {
    alignas(Call::format::alignment) unsigned char packed[Call::format::size + 1];
    Call::pack(packed, {cache_for_tree()});
    alignas(gpu::frame) unsigned char body[kinds::frame_bytes - sizeof(gpu::frame)]{};
    ::new (body) typename call_kind<Fn>::body(Call::format::invoke(packed));
    run_tree({kinds::traits(), &kinds::run_one, on_device()}, body);
    if constexpr (!std::is_void_v<result>) {
      static_cast<std::optional<result>*>(payload)->emplace(*std::launder(reinterpret_cast<const result*>(body)));
    }
  }
};

}  // namespace tandem::detail
