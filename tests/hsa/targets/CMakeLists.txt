# Builds one small program for the default AMD targets, as a user's project would on a machine with ROCm and no GPU.
# LIBRARY is libtandem.a, and DOUBLE the test double.
cmake_minimum_required(VERSION 3.25)
project(targets CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
enable_testing()

cmake_path(SET tandem_backend_root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
include(${tandem_backend_root}/cmake/tandem-dependencies.cmake)
add_library(tandem::tandem INTERFACE IMPORTED)
target_include_directories(tandem::tandem INTERFACE ${tandem_backend_root}/include)
target_link_libraries(tandem::tandem INTERFACE ${LIBRARY} fmt::fmt tandem::hwloc Threads::Threads ${CMAKE_DL_LIBS})

set(CMAKE_CUDA_COMPILER NOTFOUND)
set(tandem_kfd_nodes ${PROJECT_BINARY_DIR}/none)
include(${tandem_backend_root}/cmake/tandem-gpu.cmake)
if(NOT TANDEM_GPU_BACKEND STREQUAL "hsa")
  _tandem_find_hsa_tools(obstacle)
  message(FATAL_ERROR "TANDEM_GPU=auto chose ${TANDEM_GPU_BACKEND}: ${obstacle}")
endif()

# For the compiler, each of these has the instructions of another in the list.
list(REMOVE_ITEM TANDEM_HSA_ARCHITECTURES gfx1101 gfx1102 gfx1150 gfx1200)

add_executable(every_kind every_kind.cpp)
set_target_properties(every_kind PROPERTIES ENABLE_EXPORTS ON)
tandem_enable_gpu(every_kind)

foreach(target IN LISTS TANDEM_HSA_ARCHITECTURES)
  add_test(NAME code_object.${target}
    COMMAND ${PROJECT_SOURCE_DIR}/../check_code_objects ${tandem_hsa_llvm}/bin $<TARGET_FILE:every_kind> ${target})
endforeach()
add_test(NAME ryzen_on_double COMMAND every_kind)
set_tests_properties(ryzen_on_double PROPERTIES ENVIRONMENT "TANDEM_HSA_LIBRARY=${DOUBLE};HSA_DOUBLE=gfx1151")

# The plug-in does the same to a CPU's code, where it can be run. As for a GPU, the link optimises again.
get_property(plugin GLOBAL PROPERTY tandem_clang_plugin)
add_executable(unwinding unwinding_lane.cpp unwinding_tasks.cpp)
add_dependencies(unwinding tandem_plugin)
set_source_files_properties(unwinding_tasks.cpp PROPERTIES COMPILE_OPTIONS -fpass-plugin=${plugin})
target_compile_options(unwinding PRIVATE -O3 -g -fno-exceptions -flto)
target_link_options(unwinding PRIVATE -O3 -flto --ld-path=${tandem_hsa_llvm}/bin/ld.lld)
add_test(NAME unwinding COMMAND unwinding)

# A cast from group memory to the stack would drop the stores through it.
add_test(NAME result_slots COMMAND ${CMAKE_CXX_COMPILER} --target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O3
  -fpass-plugin=${plugin} -S -emit-llvm -o - ${PROJECT_SOURCE_DIR}/result_slots.cpp)
set_tests_properties(result_slots PROPERTIES FAIL_REGULAR_EXPRESSION "addrspacecast[^\n]* to ptr addrspace.5.")

add_test(NAME stack_guards COMMAND ${PROJECT_SOURCE_DIR}/../check_stack_guards ${CMAKE_CXX_COMPILER} ${plugin}
  ${PROJECT_SOURCE_DIR}/stack_guards.cpp)
