// The module tandem.core: runtimes, kernels and tasks. What takes lists, records and policies is in tandem/init.lua.
#include "calls.hpp"

#include <chrono>

namespace tandem::lua {
namespace {

// (options)
int new_runtime(lua_State* state) {
  options chosen;
  chosen.threads = static_cast<unsigned>(std::min<std::size_t>(field_or(state, 1, "threads", 0UL, count_at), ~0U));
  chosen.devices = field_or(state, 1, "devices", chosen.devices, text_at);
  chosen.trace = field_or(state, 1, "trace", chosen.trace, text_at);
  chosen.cache_bytes = field_or(state, 1, "cache_bytes", chosen.cache_bytes, count_at);
  push_object(state, runtime_object{std::make_shared<runtime>(chosen)});
  return 1;
}

// (runtime, type, size, memory)
int new_array(lua_State* state) {
  array made(object_at<runtime_object>(state, 1).shared, kernels::type_named(text_at(state, 2, "the type")).value(),
             count_at(state, 3, "the size"),
             static_cast<memory>(choice_at(state, 4, "the memory", {"shared", "device", "cached"})));
  const std::size_t kilobytes = std::min<std::size_t>(made.bytes().size() >> 10, 1 << 20);
  push_object(state, std::move(made));
  if (kilobytes != 0) lua_gc(state, LUA_GCSTEP, static_cast<int>(kilobytes));  // the collector sees only the handle
  return 1;
}

// (runtime [, array])
int wait(lua_State* state) {
  runtime& rt = runtime_at(state);
  lua_isnoneornil(state, 2) ? rt.wait() : rt.wait(array_of(rt, state, 2, "what to wait for").bytes());
  return 0;
}

// (runtime, from, to)
int copy(lua_State* state) {
  runtime& rt = runtime_at(state);
  const array &from = array_of(rt, state, 2, "the source"), &to = array_of(rt, state, 3, "the target");
  if (from.lend().type != to.lend().type || from.size() != to.size()) {
    throw error("copy needs arrays of one type and size; use slice() for a part, or map() for another type");
  }
  rt.copy(from.bytes(), to.bytes());
  return 0;
}

int devices(lua_State* state) {
  lua_newtable(state);
  for (int place = 0; const std::string& name : runtime_at(state).wait_for_devices()) {
    push(state, name);
    lua_rawseti(state, -2, ++place);
  }
  return 1;
}

int stats(lua_State* state) {
  const statistics counts = runtime_at(state).stats();
  for (const std::uint64_t each : {counts.cpu_tasks, counts.gpu_tasks, counts.bytes_copied}) push(state, each);
  return 3;
}

int task_result(lua_State* state) { return push(state, object_at<task_object>(state, 1).handle.get()), 1; }
int task_is_done(lua_State* state) { return push(state, object_at<task_object>(state, 1).handle.done()), 1; }

int seconds(lua_State* state) {
  return push(state, std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count()), 1;
}

}  // namespace
}  // namespace tandem::lua

extern "C" [[gnu::visibility("default")]] int luaopen_tandem_core(lua_State* state) {
  using namespace tandem::lua;
  define_arrays(state);
  define_class<runtime_object>(state, {});
  define_class<kernel_object>(state, {});
  define_class<task_object>(state, {{"get", guarded<task_result>}, {"done", guarded<task_is_done>}});
  lua_newtable(state);
  set_functions(state, {{"runtime", guarded<new_runtime>},
                        {"array", guarded<new_array>},
                        {"kernel", guarded<new_kernel>},
                        {"fill", guarded<fill_array>},
                        {"copy", guarded<copy>},
                        {"result_type", guarded<result_type>},
                        {"submit", guarded<submit>},
                        {"wait", guarded<wait>},
                        {"devices", guarded<devices>},
                        {"stats", guarded<stats>},
                        {"seconds", seconds},
                        {"caller", push_caller}});
  return 1;
}
