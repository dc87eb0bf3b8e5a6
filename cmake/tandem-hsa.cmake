# The AMD half of tandem_enable_gpu. It takes Clang's HIP language, but no HIP header or library.

set(TANDEM_HSA_ARCHITECTURES "gfx90a;gfx942;gfx1100" CACHE STRING "The AMD GPUs to compile for")

function(_tandem_find_hsa_tools)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)
    message(FATAL_ERROR "TANDEM_GPU=hsa needs Clang 19 or later, and the C++ compiler is ${CMAKE_CXX_COMPILER_ID} "
      "${CMAKE_CXX_COMPILER_VERSION}; configure a new build folder with -DCMAKE_CXX_COMPILER=clang++-19")
  endif()
  if(NOT TANDEM_HSA_ARCHITECTURES)
    message(FATAL_ERROR "TANDEM_HSA_ARCHITECTURES is empty; name at least one AMD GPU, such as gfx942")
  endif()

  set(places ENV ROCM_PATH ENV CONDA_PREFIX /opt/rocm)
  find_path(TANDEM_HSA_INCLUDE_DIR hsa/hsa_ext_amd.h PATHS ${places} PATH_SUFFIXES include)
  if(NOT TANDEM_HSA_INCLUDE_DIR)
    message(FATAL_ERROR "TANDEM_GPU=hsa needs hsa/hsa_ext_amd.h; install libhsa-runtime-dev, or set ROCM_PATH")
  endif()

  find_path(TANDEM_HSA_DEVICE_LIBS ocml.bc HINTS ENV HIP_DEVICE_LIB_PATH ${CMAKE_BINARY_DIR}/rocm ${places}
    PATH_SUFFIXES amdgcn/bitcode lib/amdgcn/bitcode DOC "The folder of ROCm's device libraries")
  if(NOT TANDEM_HSA_DEVICE_LIBS)
    message(FATAL_ERROR "TANDEM_GPU=hsa needs ROCm's device libraries (ocml.bc) for <cmath>; set ROCM_PATH, or run\n"
      "  micromamba create -y -p ${CMAKE_BINARY_DIR}/rocm -c conda-forge rocm-device-libs=6.4.3")
  endif()
endfunction()

# Tasks are called through pointers from a kernel in another file, which takes relocatable device code.
# -mcumode keeps a work-group on one compute unit of an RDNA GPU, so that its barriers need not invalidate a cache.
function(_tandem_amdgpu_flags result)
  list(TRANSFORM TANDEM_HSA_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE targets)
  set(${result} ${targets} -fgpu-rdc -mcumode -mcode-object-version=5
    --rocm-device-lib-path=${TANDEM_HSA_DEVICE_LIBS} PARENT_SCOPE)
endfunction()

function(_tandem_set_amdgpu_options target)
  _tandem_amdgpu_flags(flags)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir
    OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND flags -xhip -nogpuinc
    # Clang's own headers give the device <cmath>, <algorithm>, <complex> and <new>.
    -isystem${resources}/include/cuda_wrappers -include__clang_hip_runtime_wrapper.h
    # tandem::fail counts on inlining, whatever the build type, and on a return statement after it.
    "SHELL:-Xarch_device -O3" "SHELL:-Xarch_device -Werror=return-type")
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

function(_tandem_add_hsa_backend)
  _tandem_find_hsa_tools()
  get_property(root GLOBAL PROPERTY tandem_backend_root)

  add_library(tandem_hsa_workers OBJECT ${root}/runtime/hsa/device/workers.cpp)
  _tandem_set_amdgpu_options(tandem_hsa_workers)
  target_link_libraries(tandem_hsa_workers PRIVATE tandem::tandem)

  file(GLOB sources CONFIGURE_DEPENDS ${root}/runtime/hsa/*.cpp)
  add_library(tandem_hsa STATIC ${sources})
  target_include_directories(tandem_hsa SYSTEM PRIVATE ${TANDEM_HSA_INCLUDE_DIR})
  target_link_libraries(tandem_hsa PUBLIC tandem::tandem PRIVATE fmt::fmt ${CMAKE_DL_LIBS}
    INTERFACE $<TARGET_OBJECTS:tandem_hsa_workers>)
  add_dependencies(tandem_hsa tandem_hsa_workers)

  foreach(part tandem_hsa tandem_hsa_workers)
    target_include_directories(${part} PRIVATE ${root})
    set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endforeach()

  # The library refers to the back end only weakly. runtime/hsa/registry.cpp explains the wrapping.
  _tandem_amdgpu_flags(flags)
  set(wrapped __hipRegisterFatBinary __hipUnregisterFatBinary __hipRegisterFunction __hipRegisterVar)
  list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
  target_link_options(tandem_hsa INTERFACE ${flags} -O3 --hip-link -no-hip-rt
    LINKER:--undefined=tandem_open_hsa ${wrapped})
endfunction()

function(_tandem_compile_for_hsa target)
  if(NOT TARGET tandem_hsa)
    _tandem_add_hsa_backend()
  endif()
  _tandem_set_amdgpu_options(${target})
  # As properties, so that the user may call target_link_libraries with or without keywords.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES tandem_hsa)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES tandem_hsa)
endfunction()
