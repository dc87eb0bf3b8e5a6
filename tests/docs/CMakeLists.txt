# The manual: a test for each code block, and tests that its reference and its links are whole.
find_program(TANDEM_TEST_PYTHON python3)
if(NOT TANDEM_TEST_PYTHON)
  add_test(NAME docs COMMAND sh -c "echo There is no python3.; exit 77")
  set_tests_properties(docs PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

set(targets "")
file(GLOB integrations RELATIVE ${PROJECT_SOURCE_DIR}/integrations ${PROJECT_SOURCE_DIR}/integrations/*)
foreach(part IN LISTS integrations ITEMS python lua luajit)
  if(TARGET tandem_${part})
    list(APPEND targets "\"${part}\"")
  endif()
endforeach()
list(JOIN targets ", " targets)
if(TARGET tandem_python)
  find_package(Python REQUIRED COMPONENTS Interpreter)
endif()
file(CONFIGURE OUTPUT build.json CONTENT [[
{"folder": "${PROJECT_BINARY_DIR}", "cmake": "${CMAKE_COMMAND}", "backend": "${TANDEM_GPU_BACKEND}",
 "targets": [${targets}], "python": "${Python_EXECUTABLE}"}
]])

set(environment ${toolchain_environment} ${mpi_environment})
add_test(NAME docs.build
  COMMAND ${TANDEM_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/blocks.py build ${CMAKE_CURRENT_BINARY_DIR}/build.json)
set_tests_properties(docs.build PROPERTIES FIXTURES_SETUP docs TIMEOUT 900 COST 60 ENVIRONMENT "${environment}")
configure_file(list_blocks.cmake.in list_blocks.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/list_blocks.cmake)

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.py)
foreach(script IN LISTS scripts)
  string(REPLACE _test.py "" name ${script})
  add_test(NAME docs.${name} COMMAND ${TANDEM_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(docs.${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
