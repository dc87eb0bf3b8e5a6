// Turns the C++ type of a task's work into the tables that the scheduler calls through, and submits it.
//
// A Work has: result, callable, declares, declare(task_accesses&), run(payload), and `traits`. One that a device can
// run also has pack(args, packing), magnitude(), args_size, results, results_on_device, and a type `device` with
// alignment, team_size, team_memory, is_team, is_heavy, is_grid and a static execute(args, result). A loop has `grid`.
// One that wraps an `inner` Work has result_address(packing). The device stores the result there, and the task keeps
// none.
// It may have needs_survey() and survey(argument_survey&), and has_only_plain_pointers() and points_only_within().
#pragma once

#include <tandem/detail/call.hpp>
#include <tandem/gpu/launch.hpp>
#include <tandem/policy.hpp>

#include <algorithm>
#include <optional>

namespace tandem::detail {

struct work_traits {
  bool sendable = false;
  bool loop = false;
  bool counted = true;
  bool starts_on_core = false;
};

template <class R>
inline constexpr std::size_t result_slot_bytes = sizeof(std::optional<R>);
template <>
inline constexpr std::size_t result_slot_bytes<void> = 0;

template <class R>
using result_slot = std::optional<std::conditional_t<std::is_void_v<R>, char, R>>;

template <class Work>
struct payload_layout {
  using slot = result_slot<typename Work::result>;
  static constexpr std::size_t work_at = round_up(result_slot_bytes<typename Work::result>, alignof(Work));

  static void* work_address(const void* payload) { return static_cast<char*>(const_cast<void*>(payload)) + work_at; }
  static Work& work(const void* payload) { return *static_cast<Work*>(work_address(payload)); }

  static void run(void* payload) { work(payload).run(payload); }
  static void declare(const void* payload, task_accesses& sink) { work(payload).declare(sink); }
  static unsigned magnitude(const void* payload) { return work(payload).magnitude(); }
  static void survey(const void* payload, argument_survey& sink) { work(payload).survey(sink); }
  static bool points_only_within(const void* payload, std::uintptr_t begin, std::size_t bytes) {
    return work(payload).points_only_within(begin, bytes);
  }
  static void destroy_work(void* payload) { work(payload).~Work(); }
  static void destroy_result(void* payload) { static_cast<slot*>(payload)->~slot(); }
};

// The device's code for a task type. Packed arguments start with the address for the result, if there is one.
// They are `Staged` if the workers always have them in fast memory.
template <class R, class Device, bool Staged = false>
struct entry {
  static constexpr bool is_staged = Staged;
  static constexpr std::size_t call_at = std::is_void_v<R> ? 0 : Device::alignment;
  static constexpr bool is_heavy = Device::is_heavy, is_team = Device::is_team, is_grid = Device::is_grid;
  static constexpr unsigned team_size = Device::team_size;
  static constexpr bool may_fold = Device::is_grid && !std::is_void_v<R>;

  TANDEM_FN static void run(const void* args) { run_in(false, args); }

  // `launch` is set in the type's own kernel.
  TANDEM_FN static void run_in([[maybe_unused]] bool launch, const void* args) {
    void* const result = std::is_void_v<R> ? nullptr : *static_cast<void* const*>(args);
    if constexpr (Device::is_grid) {
      Device::execute(static_cast<const char*>(args) + call_at, result, launch);
    } else {
      Device::execute(static_cast<const char*>(args) + call_at, result);
    }
  }
};

// The resident workers stage arguments in fast memory, with room for several tasks' worth.
constexpr bool fits_in_batch(const gpu_kind& kind) {
  return kind.args_size + kind.result_size <= gpu::payload_bytes / 2 && kind.alignment <= gpu::args_alignment;
}

template <class Work>
concept places_result = requires(const Work& work) { work.result_address(packing{}); };

template <class Work, class Compiler>
constexpr gpu_kind make_gpu_kind() {
  using R = typename Work::result;
  using device = typename Work::device;
  using code = entry<R, device,
                     Work::args_size <= gpu::payload_bytes / 2 && device::alignment <= gpu::args_alignment &&
                         alignof(result_slot<R>) <= gpu::args_alignment>;
  gpu_kind kind;
  kind.host_entry = &code::run;
  kind.device_symbol = Compiler::template device_symbol<code>();
  if constexpr (device::is_grid || device::is_heavy) {
    constexpr std::size_t bytes = round_up(code::call_at + Work::args_size + 1, gpu::args_alignment);
    kind.launch_symbol = Compiler::template launch_symbol<code, std::min(bytes, sizeof(gpu::launch_args))>;
  }
  if constexpr (device::is_grid && places_result<Work>) {
    kind.grid = &Work::inner::grid;
  } else if constexpr (device::is_grid) {
    kind.grid = &Work::grid;
  }
  kind.pack = [](const void* payload, void* args, [[maybe_unused]] void* result, const packing& how) {
    const Work& work = payload_layout<Work>::work(payload);
    if constexpr (places_result<Work>) result = work.result_address(how);
    if constexpr (!std::is_void_v<R>) ::new (args) void*(result);
    work.pack(static_cast<char*>(args) + code::call_at, how);
  };
  kind.args_size = code::call_at + Work::args_size;
  kind.alignment = device::alignment;
  if constexpr (!std::is_void_v<R> && !places_result<Work>) {
    kind.unpack = [](void* payload, const void* result) {
      static_cast<std::optional<R>*>(payload)->emplace(*static_cast<const R*>(result));
    };
  }
  if constexpr (!std::is_void_v<R>) {
    kind.result_size = sizeof(R);  // NOLINT(bugprone-sizeof-expression): a result may be a pointer
    kind.alignment = alignof(R) > kind.alignment ? alignof(R) : kind.alignment;
  }
  kind.team_size = device::team_size;
  kind.team_memory = device::team_memory;
  kind.needs_stream = device::is_heavy || !fits_in_batch(kind);
  kind.takes_pending_results = Work::results != 0 && Work::results == Work::results_on_device;
  return kind;
}

template <class Work, class Compiler>
inline constexpr gpu_kind gpu_kind_of = make_gpu_kind<Work, Compiler>();

template <class Callable>
const char* spelling_of() {
  return __PRETTY_FUNCTION__;
}

template <class Work, class Compiler>
constexpr task_kind make_task_kind() {
  using layout = payload_layout<Work>;
  using slot = typename layout::slot;
  task_kind kind{};
  kind.size = layout::work_at + sizeof(Work);
  kind.alignment = portable_alignment<slot, Work>();
  kind.run = &layout::run;
  if constexpr (Work::declares) kind.declare = &layout::declare;
  if constexpr (!std::is_trivially_destructible_v<Work>) kind.destroy_call = &layout::destroy_work;
  if constexpr (!std::is_trivially_destructible_v<slot>) kind.destroy_result = &layout::destroy_result;
  if constexpr (Work::traits.sendable && Work::traits.starts_on_core) {
    kind.gpu = &gpu_kind_of<typename Work::part, Compiler>;
  } else if constexpr (Work::traits.sendable) {
    kind.gpu = &gpu_kind_of<Work, Compiler>;
  }
  if constexpr (Work::traits.loop || (Work::traits.sendable && !requires { requires !Work::has_integers; }))
    kind.magnitude = &layout::magnitude;
  if constexpr (Work::traits.sendable) {
    if constexpr (requires { requires Work::needs_survey(); }) kind.survey = &layout::survey;
    if constexpr (requires { requires Work::has_only_plain_pointers(); })
      kind.points_only_within = &layout::points_only_within;
  }
  kind.spelling = &spelling_of<typename Work::callable>;
  kind.loop = Work::traits.loop;
  kind.starts_on_core = Work::traits.starts_on_core;
  kind.counted = Work::traits.counted;
  return kind;
}

template <class Work, class Compiler>
inline constexpr task_kind kind_of = make_task_kind<Work, Compiler>();

// Makes an unsubmitted task whose work is Work{parts...}.
template <class Work, class Compiler, class... Parts>
task_record& make_task(Parts&&... parts) {
  using R = typename Work::result;
  const draft fresh = new_task(kind_of<Work, Compiler>);
  if constexpr (!std::is_void_v<R>) ::new (fresh.payload) std::optional<R>;
  try {
    ::new (payload_layout<Work>::work_address(fresh.payload)) Work(std::forward<Parts>(parts)...);
  } catch (...) {
    discard(*fresh.record);
    throw;
  }
  return *fresh.record;
}

template <class Work, class Policy, class... Parts>
task<typename Work::result> submit_work(scheduler_core& scheduler, const Policy& policy, Parts&&... parts) {
  task_record& record = make_task<Work, typename Policy::compiler>(binding_site{scheduler, Work::traits.sendable},
                                                                   std::forward<Parts>(parts)...);
  submit(scheduler, record, Policy::where, modifiers_of(policy));
  return task_access::adopt<task<typename Work::result>>(handle(&record));
}

}  // namespace tandem::detail
