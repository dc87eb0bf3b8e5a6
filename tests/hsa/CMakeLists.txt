# Tests of the HSA back end that need no AMD GPU.

function(tandem_skip_test name why)
  add_test(NAME ${name} COMMAND sh -c "echo 'skipped: ${why}'; exit 77")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_test(NAME hsa.own_gpus COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/own_gpus.cmake)

if(NOT TANDEM_GPU_BACKEND STREQUAL "hsa")
  tandem_skip_test(hsa "use the preset hsa")
  return()
endif()

list(GET TANDEM_HSA_ARCHITECTURES 0 processor)
string(REGEX REPLACE ":.*" "" processor ${processor})

# The test double borrows the worker loop and the tasks' host code from the program that loads it.
file(GLOB sources CONFIGURE_DEPENDS double/*.cpp)
add_library(hsa_double MODULE ${sources})
set_target_properties(hsa_double PROPERTIES UNITY_BUILD ${TANDEM_UNITY_BUILD})
target_include_directories(hsa_double PRIVATE ${PROJECT_SOURCE_DIR}/include
  ${PROJECT_SOURCE_DIR}/bindings/kernels/include)

set(hsa_files machines.cpp rules.cpp)
add_executable(hsa_tests ${hsa_files})
target_link_libraries(hsa_tests PRIVATE test_support)
target_compile_definitions(hsa_tests PRIVATE HSA_DOUBLE_FILE="$<TARGET_FILE:hsa_double>")
tandem_enable_gpu(hsa_tests)
add_dependencies(hsa_tests hsa_double)

foreach(target hsa_double hsa_tests)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${TANDEM_HSA_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE HSA_DOUBLE_PROCESSOR="${processor}")
  tandem_set_warnings(${target})
endforeach()
set_target_properties(hsa_tests conformance_tests tandem_tool PROPERTIES ENABLE_EXPORTS ON)

set(on_double TANDEM_TEST_DEVICE=hsa TANDEM_HSA_LIBRARY=$<TARGET_FILE:hsa_double>)

function(tandem_test_on_double name quirks)
  add_test(NAME hsa.${name} COMMAND ${ARGN})
  set_tests_properties(hsa.${name} PROPERTIES ENVIRONMENT "${on_double};HSA_DOUBLE=${quirks}")
endfunction()

set(expect ${PROJECT_SOURCE_DIR}/tests/tools/expect)
tandem_test_by_file(hsa hsa_tests FILES ${hsa_files} OPTIONS --test-suite-exclude=rocr)
tandem_test_by_file(hsa.conformance_on_double conformance_tests FILES ${conformance_files}
  PROPERTIES ENVIRONMENT "${on_double};HSA_DOUBLE=;TANDEM_TEST_SMALL=1")
tandem_test_on_double(memory_on_apu_double apu ${run_cases} $<TARGET_FILE:conformance_tests> --source-file=*memory.cpp)
tandem_test_on_double(tool_check "" ${expect} 0 "test double.*8 of 8 passed" $<TARGET_FILE:tandem_tool> check hsa)
tandem_test_on_double(tool_check_fails queue_error ${expect} 1 "FAILED.*0 of 8 passed" $<TARGET_FILE:tandem_tool> check hsa)
tandem_test_on_double(tool_info apu ${expect} 0 "APU.*reaches all host memory" $<TARGET_FILE:tandem_tool> info)

# Only device code has stack guards, so the test double cannot run this.
add_executable(recursion_tests recursion.cpp recursion_elsewhere.cpp)
target_link_libraries(recursion_tests PRIVATE test_support)
tandem_set_warnings(recursion_tests)
tandem_enable_gpu(recursion_tests)
tandem_test_on(hsa hsa.recursion recursion_tests)

if(TARGET tandem::kernels)
  add_executable(added_code added_code.cpp)
  target_link_libraries(added_code PRIVATE tandem::kernels)
  tandem_test_on_double(added_code "" ${expect} 0 "short: 45.*long: 4999950000.*an index is outside" $<TARGET_FILE:added_code>)
  set_tests_properties(hsa.added_code PROPERTIES
    ENVIRONMENT_MODIFICATION TANDEM_CACHE=set:${PROJECT_BINARY_DIR}/kernel-cache)
endif()

function(tandem_test_refusal name message)
  add_executable(${name} EXCLUDE_FROM_ALL refused/${name}.cpp)
  target_link_libraries(${name} PRIVATE tandem::tandem)
  tandem_enable_gpu(${name})
  add_test(NAME hsa.refuses_${name} COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target ${name})
  set_tests_properties(hsa.refuses_${name} PROPERTIES RESOURCE_LOCK build_folder PASS_REGULAR_EXPRESSION "${message}")
endfunction()
tandem_test_refusal(host_functions "error: reference to __host__ function 'operator.*task_must_be_marked_tandem_fn.*\
error: reference to __host__ function 'printf'")
tandem_test_refusal(heap_in_task "error: .*cannot use new or malloc")

find_library(TANDEM_ROCR_LIBRARY libhsa-runtime64.so.1 PATHS /opt/rocm/lib)
if(TANDEM_ROCR_LIBRARY AND NOT EXISTS /dev/kfd)
  add_test(NAME hsa.rocr_without_driver COMMAND ${run_cases} $<TARGET_FILE:hsa_tests> --test-suite=rocr)
else()
  tandem_skip_test(hsa.rocr_without_driver "it needs ROCr, on a machine without /dev/kfd")
endif()

find_library(TANDEM_HIP_LIBRARY NAMES amdhip64 libamdhip64.so.6 libamdhip64.so.5 PATHS /opt/rocm/lib)
if(TANDEM_HIP_LIBRARY)
  add_executable(with_hip with_hip.cpp)
  target_include_directories(with_hip PRIVATE ..)
  target_link_libraries(with_hip PRIVATE tandem::tandem ${TANDEM_HIP_LIBRARY})
  set_target_properties(with_hip PROPERTIES ENABLE_EXPORTS ON)
  tandem_enable_gpu(with_hip)
  tandem_test_on_double(with_hip "" ${expect} 0 "HIP answered.*the task wrote 7" $<TARGET_FILE:with_hip>)
else()
  tandem_skip_test(hsa.with_hip "libamdhip64 is not installed")
endif()

foreach(target IN LISTS TANDEM_HSA_ARCHITECTURES)
  add_test(NAME hsa.code_object.${target} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_code_objects ${tandem_hsa_llvm}/bin
    $<TARGET_FILE:conformance_tests> ${target})
endforeach()

# The project in targets/ is built and tested with each of these.
set(TANDEM_TEST_HSA_COMPILERS ${CMAKE_CXX_COMPILER} CACHE STRING "The Clangs that must compile for every AMD target")
foreach(compiler IN LISTS TANDEM_TEST_HSA_COMPILERS)
  cmake_path(GET compiler FILENAME name)
  add_test(NAME hsa.targets.${name} COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/targets ${CMAKE_CURRENT_BINARY_DIR}/${name}
    --build-generator ${CMAKE_GENERATOR} --build-noclean
    --build-options -DCMAKE_CXX_COMPILER=${compiler} -DTANDEM_HSA_DEVICE_LIBS=${TANDEM_HSA_DEVICE_LIBS}
      -DTANDEM_HSA_INCLUDE_DIR=${TANDEM_HSA_INCLUDE_DIR} -DLIBRARY=$<TARGET_FILE:tandem> -DDOUBLE=$<TARGET_FILE:hsa_double>
    --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure)
  set_tests_properties(hsa.targets.${name} PROPERTIES TIMEOUT 900 COST 100 ENVIRONMENT CMAKE_BUILD_PARALLEL_LEVEL=1)
endforeach()
