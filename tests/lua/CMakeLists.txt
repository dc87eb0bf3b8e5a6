find_program(LUA_PROGRAM NAMES lua5.4 lua54)
find_program(LUAJIT_PROGRAM luajit)

set(cache TANDEM_CACHE=set:${PROJECT_BINARY_DIR}/kernel-cache)

function(tandem_test_lua name version interpreter)
  if(NOT TARGET tandem_${name} OR NOT interpreter)
    add_test(NAME ${name} COMMAND sh -c "exit 77")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
    return()
  endif()
  set(folder ${PROJECT_BINARY_DIR}/lua/${version})
  foreach(device none sim cuda hsa)
    tandem_test_on(${device} ${name} ${interpreter} ${CMAKE_CURRENT_SOURCE_DIR}/run.lua)
    # They take turns, so that each finds the kernels that the first has compiled.
    set_tests_properties(${name}.${device} PROPERTIES RESOURCE_LOCK lua_kernels
      ENVIRONMENT_MODIFICATION "${cache};LUA_PATH=set:${folder}/?.lua\;${folder}/?/init.lua;LUA_CPATH=set:${folder}/?.so")
  endforeach()
  add_test(NAME ${name}.installed
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_installed ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR} ${interpreter} ${version})
  set_tests_properties(${name}.installed PROPERTIES RESOURCE_LOCK lua_kernels ENVIRONMENT_MODIFICATION ${cache})
endfunction()

tandem_test_lua(lua 5.4 ${LUA_PROGRAM})
tandem_test_lua(luajit 5.1 ${LUAJIT_PROGRAM})
