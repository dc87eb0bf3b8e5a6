if(NOT TANDEM_GPU_BACKEND STREQUAL "cuda")
  return()
endif()

add_executable(cuda_tests guest.cu faults.cu)
target_link_libraries(cuda_tests PRIVATE test_support)
tandem_enable_gpu(cuda_tests)
find_package(CUDAToolkit QUIET)
if(TARGET CUDA::cublas)
  target_link_libraries(cuda_tests PRIVATE CUDA::cublas)
  target_compile_definitions(cuda_tests PRIVATE TEST_HAS_CUBLAS)
endif()

tandem_test_on(cuda guest cuda_tests --test-suite-exclude=fault*)
foreach(fault fault fault_address fault_launch)
  tandem_test_on(cuda ${fault} cuda_tests --test-suite=${fault})
endforeach()

# Each launch then returns only when its lease is over.
tandem_test_on(cuda launch_blocking conformance_tests)
set_tests_properties(launch_blocking.cuda PROPERTIES
  ENVIRONMENT_MODIFICATION "CUDA_LAUNCH_BLOCKING=set:1;TANDEM_TEST_SMALL=set:1")
