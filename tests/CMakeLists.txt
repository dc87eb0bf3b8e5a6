find_package(doctest REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(test_support STATIC support/main.cpp)
target_link_libraries(test_support PUBLIC tandem::tandem doctest::doctest)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# One program from the sources of a folder.
function(tandem_add_suite folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE test_support)
  tandem_set_warnings(${folder}_tests)
endfunction()

# Runs a program on one device. The test shows as skipped if that device is not there.
function(tandem_test_on device name)
  add_test(NAME ${name}.${device} COMMAND ${ARGN})
  set_tests_properties(${name}.${device} PROPERTIES ENVIRONMENT TANDEM_TEST_DEVICE=${device} SKIP_RETURN_CODE 77)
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

if(TANDEM_GPU_BACKEND STREQUAL "cuda")
  add_executable(cuda_tests cuda/guest.cu)
  target_link_libraries(cuda_tests PRIVATE test_support)
  tandem_enable_gpu(cuda_tests)
  tandem_test_on(cuda guest cuda_tests --test-suite-exclude=fault)
  tandem_test_on(cuda fault cuda_tests --test-suite=fault)
endif()

add_subdirectory(misuse)
add_subdirectory(package)
if(TANDEM_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
