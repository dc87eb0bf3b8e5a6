# A module for each Lua whose headers are installed. In the build folder it is in lua/5.4 or, for LuaJIT, lua/5.1.
find_package(Lua 5.4 EXACT QUIET)
find_path(LUAJIT_INCLUDE_DIR luajit.h PATH_SUFFIXES luajit-2.1)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB scripts CONFIGURE_DEPENDS tandem/*.lua)

# The interpreter has Lua's own functions, so the module links no Lua.
function(tandem_add_lua_module target version headers)
  set(folder ${PROJECT_BINARY_DIR}/lua/${version}/tandem)
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${headers})
  target_link_libraries(${target} PRIVATE tandem::kernels)
  target_compile_options(${target} PRIVATE -O1)  # it only passes arguments on
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME core LIBRARY_OUTPUT_DIRECTORY ${folder} CXX_VISIBILITY_PRESET hidden
    UNITY_BUILD ${TANDEM_UNITY_BUILD} INSTALL_RPATH $ORIGIN/../../../tandem)
  tandem_set_warnings(${target})

  file(MAKE_DIRECTORY ${folder})
  foreach(script IN LISTS scripts)
    cmake_path(GET script FILENAME name)
    file(CREATE_LINK ${script} ${folder}/${name} SYMBOLIC)
  endforeach()

  install(TARGETS ${target} LIBRARY DESTINATION lib/lua/${version}/tandem ${only_on_request})
  install(FILES ${scripts} DESTINATION share/lua/${version}/tandem ${only_on_request})
endfunction()

set(only_on_request COMPONENT lua EXCLUDE_FROM_ALL)
tandem_install_kernels(lib/tandem ${only_on_request})
if(LUA_FOUND)
  tandem_add_lua_module(tandem_lua 5.4 ${LUA_INCLUDE_DIR})
endif()
if(LUAJIT_INCLUDE_DIR)
  tandem_add_lua_module(tandem_luajit 5.1 ${LUAJIT_INCLUDE_DIR})
endif()
