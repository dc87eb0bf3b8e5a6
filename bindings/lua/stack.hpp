// Lua's C API as C++ wants it, for Lua 5.4 and LuaJIT alike.
//
// A Lua error would skip destructors. So code here throws, and guarded() raises the error once the stack is unwound.
#pragma once

#include <lua.hpp>
#include <tandem/kernels.hpp>

#include <initializer_list>

namespace tandem::lua {

// Pushes the file and line of the innermost caller outside this module.
int push_caller(lua_State*);

// Returns body(), or raises what it throws as a Lua error at the caller's line.
int guard(lua_State*, lua_CFunction body);

template <lua_CFunction Body>
int guarded(lua_State* state) {
  return guard(state, Body);
}

// In the table on top of the stack.
void set_functions(lua_State*, std::initializer_list<luaL_Reg>);

std::size_t length_of(lua_State*, int list);
void push(lua_State*, const kernels::number&);
void push(lua_State*, std::string_view);
// Nothing, if it is neither a number nor a boolean.
kernels::number number_at(lua_State*, int index);

// These throw an error that calls the value `what`.
[[noreturn]] void refuse(lua_State*, int index, std::string_view what, std::string_view wanted);
std::string_view text_at(lua_State*, int index, std::string_view what);
std::size_t count_at(lua_State*, int index, std::string_view what);
// Its place among the choices.
std::size_t choice_at(lua_State*, int index, std::string_view what, std::initializer_list<std::string_view> choices);

// Returns read(state, index, name) for a field of the table at `table`, or `otherwise` if that is nil.
// The value stays on the stack, so that a string lasts.
template <class T, class Read>
T field_or(lua_State* state, int table, const char* name, T otherwise, Read read) {
  lua_getfield(state, table, name);
  return lua_isnil(state, -1) ? std::move(otherwise) : static_cast<T>(read(state, lua_gettop(state), name));
}

// A C++ object as a userdata. T::lua_name names its metatable.
template <class T>
void push_object(lua_State* state, T object) {
  ::new (lua_newuserdata(state, sizeof(T))) T(std::move(object));
  luaL_setmetatable(state, T::lua_name);
}

template <class T>
T* object_if(lua_State* state, int index) {
  return static_cast<T*>(luaL_testudata(state, index, T::lua_name));
}

template <class T>
T& object_at(lua_State* state, int index, std::string_view what = "the object before the colon") {
  T* const found = object_if<T>(state, index);
  if (found == nullptr) refuse(state, index, what, std::string("a ") + T::lua_name);
  return *found;
}

// The metatable is also where methods are looked up, unless they include __index.
template <class T>
void define_class(lua_State* state, std::initializer_list<luaL_Reg> methods) {
  lua_newtable(state);
  lua_pushvalue(state, -1);
  lua_setfield(state, -2, "__index");
  set_functions(state, methods);
  lua_pushcfunction(state, [](lua_State* collecting) {
    if (T* const dead = object_if<T>(collecting, 1)) {
      dead->~T();
      lua_pushnil(collecting);
      lua_setmetatable(collecting, 1);  // another finalizer may still reach it
    }
    return 0;
  });
  lua_setfield(state, -2, "__gc");
  lua_pushstring(state, T::lua_name);
  lua_setfield(state, -2, "__name");
  lua_pushvalue(state, -1);
  lua_setfield(state, LUA_REGISTRYINDEX, T::lua_name);
  lua_pop(state, 1);
}

}  // namespace tandem::lua
