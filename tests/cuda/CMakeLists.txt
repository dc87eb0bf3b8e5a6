if(NOT TANDEM_GPU_BACKEND STREQUAL "cuda")
  return()
endif()

add_executable(cuda_tests algorithms.cu guest.cu faults.cu native.cu sharing.cu stacks.cu)
tandem_bundle_tests(cuda_tests)
target_link_libraries(cuda_tests PRIVATE test_support)
tandem_enable_gpu(cuda_tests)
find_package(CUDAToolkit QUIET)
if(TARGET CUDA::cublas)
  target_link_libraries(cuda_tests PRIVATE CUDA::cublas)
  target_compile_definitions(cuda_tests PRIVATE TEST_HAS_CUBLAS)
endif()

tandem_test_by_file(cuda cuda_tests FILES algorithms.cu guest.cu native.cu sharing.cu stacks.cu DEVICE cuda
  OPTIONS --test-suite-exclude=fault*,nvtx)
foreach(fault fault fault_address fault_launch fault_graph fault_native)
  tandem_test_on(cuda ${fault} ${run_cases} $<TARGET_FILE:cuda_tests> --test-suite=${fault})
endforeach()

add_executable(static_runtime static_runtime.cpp)
target_link_libraries(static_runtime PRIVATE tandem::tandem)
tandem_enable_gpu(static_runtime)
tandem_test_on(cuda static_runtime $<TARGET_FILE:static_runtime>)

# Machines that differ, played by a mock of CUDA's runtime and driver. The back end finds the driver by this name.
add_library(cuda_mock SHARED mock/cuda.cpp)
set_target_properties(cuda_mock PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mock)
target_include_directories(cuda_mock SYSTEM PUBLIC ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
add_executable(cuda_on_mock mock/machines.cpp)
target_include_directories(cuda_on_mock PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cuda_on_mock PRIVATE test_support cuda_mock ${CMAKE_DL_LIBS})
target_link_options(cuda_on_mock PRIVATE LINKER:--disable-new-dtags) # or LD_LIBRARY_PATH might give it the real one
add_test(NAME cuda_on_mock COMMAND cuda_on_mock)

add_test(NAME registers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/count_registers ${CMAKE_CUDA_COMPILER})
set_tests_properties(registers PROPERTIES SKIP_RETURN_CODE 77)

# NVTX needs no GPU.
add_library(nvtx_listener MODULE nvtx_listener.cpp)
target_include_directories(nvtx_listener SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
add_test(NAME nvtx COMMAND ${PROJECT_SOURCE_DIR}/tests/tools/expect 0
  "^push outer.push inner.pop.pop.start resident.end 7.push native.pop$" $<TARGET_FILE:cuda_tests> --test-suite=nvtx --quiet)
set_tests_properties(nvtx PROPERTIES ENVIRONMENT NVTX_INJECTION64_PATH=$<TARGET_FILE:nvtx_listener>)

# Each launch then returns only when its lease is over.
tandem_test_by_file(launch_blocking conformance_tests FILES ${conformance_files} DEVICE cuda
  PROPERTIES ENVIRONMENT_MODIFICATION "CUDA_LAUNCH_BLOCKING=set:1;TANDEM_TEST_SMALL=set:1")
