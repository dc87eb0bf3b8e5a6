find_package(doctest REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/bundle.cmake)

set(TANDEM_TEST_WORKERS "" CACHE STRING "Further numbers of workers with which to run the conformance suite on sim")

# Tests take longer to optimise than to run. The library, the examples and all device code keep their level.
foreach(language CXX CUDA)
  string(REPLACE -O3 -O1 CMAKE_${language}_FLAGS_RELEASE "${CMAKE_${language}_FLAGS_RELEASE}")
endforeach()
# At that level g++ mistakes a replaced operator new for the library's.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-mismatched-new-delete>)

add_library(test_support STATIC support/main.cpp)
target_link_libraries(test_support PUBLIC tandem::tandem doctest::doctest)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# What .ci/sanitizers builds. It runs the tests that have the label `suite`.
add_custom_target(suites)

# One program from the sources of a folder.
function(tandem_add_suite folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  tandem_bundle_tests(${folder}_tests)
  target_link_libraries(${folder}_tests PRIVATE test_support)
  tandem_set_warnings(${folder}_tests)
  add_dependencies(suites ${folder}_tests)
endfunction()

# Runs a program on one device. The test shows as skipped if that device is not there.
function(tandem_test_on device name)
  add_test(NAME ${name}.${device} COMMAND ${ARGN})
  set_tests_properties(${name}.${device} PROPERTIES ENVIRONMENT TANDEM_TEST_DEVICE=${device} SKIP_RETURN_CODE 77)
  if(device MATCHES "cuda|hsa")
    set_tests_properties(${name}.${device} PROPERTIES RUN_SERIAL ON)
  endif()
endfunction()

tandem_add_suite(cpu)
target_link_libraries(cpu_tests PRIVATE nlohmann_json::nlohmann_json)
add_test(NAME cpu COMMAND cpu_tests)

tandem_add_suite(internal)
target_include_directories(internal_tests PRIVATE ${PROJECT_SOURCE_DIR})
add_test(NAME internal COMMAND internal_tests)

add_library(host_compiled STATIC support/host_compiled.cpp)
target_link_libraries(host_compiled PUBLIC test_support)
tandem_add_suite(conformance)
target_link_libraries(conformance_tests PRIVATE host_compiled)
tandem_enable_gpu(conformance_tests)
tandem_test_on(none random_programs conformance_tests --test-suite=random)
tandem_test_on(sim conformance conformance_tests)
tandem_test_on(cuda conformance conformance_tests)
tandem_test_on(hsa conformance conformance_tests)
set_tests_properties(cpu internal random_programs.none conformance.sim PROPERTIES LABELS suite)

foreach(workers IN LISTS TANDEM_TEST_WORKERS)
  tandem_test_on(sim conformance.workers_${workers} conformance_tests)
  set_tests_properties(conformance.workers_${workers}.sim PROPERTIES LABELS suite
    ENVIRONMENT_MODIFICATION "TANDEM_TEST_THREADS=set:${workers};TANDEM_TEST_SMALL=set:1")
endforeach()

# For tests that build a project of their own as this one is built.
set(toolchain_environment "CXX=${CMAKE_CXX_COMPILER}" "CXXFLAGS=${CMAKE_CXX_FLAGS}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
  "CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}")
if(TANDEM_GPU_BACKEND STREQUAL "cuda")
  list(APPEND toolchain_environment "CUDACXX=${CMAKE_CUDA_COMPILER}")
elseif(TANDEM_GPU_BACKEND STREQUAL "hsa")
  list(APPEND toolchain_environment "HIP_DEVICE_LIB_PATH=${TANDEM_HSA_DEVICE_LIBS}")
endif()

# Open MPI: as any user, with more ranks than cores and none bound, through shared memory alone, and quick to abort.
set(mpi_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_pml=ob1
  OMPI_MCA_btl=^tcp,openib,ofi,uct OMPI_MCA_odls_base_sigkill_timeout=0)

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/.*" "")
if(NOT TANDEM_BUILD_EXAMPLES)
  list(REMOVE_ITEM folders examples)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
