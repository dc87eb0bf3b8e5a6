if(NOT TARGET tandem::kernels)
  return()
endif()

add_executable(kernels_tests building.cpp calls.cpp)
tandem_bundle_tests(kernels_tests)
target_link_libraries(kernels_tests PRIVATE tandem::kernels test_support)
tandem_set_warnings(kernels_tests)

tandem_test_on(sim kernels kernels_tests)
tandem_test_on(cuda kernels kernels_tests)
set_tests_properties(kernels.sim kernels.cuda PROPERTIES
  ENVIRONMENT_MODIFICATION TANDEM_CACHE=set:${PROJECT_BINARY_DIR}/kernel-cache)
