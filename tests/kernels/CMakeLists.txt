if(NOT TARGET tandem::kernels)
  return()
endif()

set(files building.cpp calls.cpp)
add_executable(kernels_tests ${files})
tandem_bundle_tests(kernels_tests)
target_link_libraries(kernels_tests PRIVATE tandem::kernels test_support)
target_include_directories(kernels_tests PRIVATE ${PROJECT_SOURCE_DIR})
tandem_set_warnings(kernels_tests)

foreach(device sim cuda hsa)
  tandem_test_by_file(kernels kernels_tests FILES ${files} DEVICE ${device}
    PROPERTIES ENVIRONMENT_MODIFICATION TANDEM_CACHE=set:${PROJECT_BINARY_DIR}/kernel-cache)
endforeach()
