# The AMD half of tandem_enable_gpu. It takes Clang's HIP language, but no HIP header or library.

include(${CMAKE_CURRENT_LIST_DIR}/tandem-rocm.cmake)

# Sets `obstacle` as _tandem_find_rocm does, and keeps what was found in the cache.
function(_tandem_find_hsa_tools obstacle)
  _tandem_find_rocm(${CMAKE_CXX_COMPILER} why)
  set(${obstacle} "${why}" PARENT_SCOPE)
  if(NOT why)
    set(TANDEM_HSA_ARCHITECTURES "${tandem_rocm_targets}" CACHE STRING "The AMD GPUs to compile for" FORCE)
    set(TANDEM_HSA_INCLUDE_DIR ${tandem_rocm_headers} CACHE PATH "The folder of hsa/hsa_ext_amd.h" FORCE)
    set(TANDEM_HSA_DEVICE_LIBS ${tandem_rocm_libraries} CACHE PATH "The folder of ROCm's device libraries" FORCE)
    set(tandem_hsa_llvm ${tandem_llvm_root} CACHE INTERNAL "")
  endif()
endfunction()

# For TANDEM_GPU=auto. Changes the variable `choice` from none to hsa if the tools are there, and from cuda too if the
# machine's only GPUs are AMD's.
function(_tandem_consider_hsa choice)
  _tandem_own_amd_gpus(gpus)
  if(gpus)
    _tandem_has_nvidia_gpu(has_nvidia)
  endif()
  if(${choice} STREQUAL "cuda" AND (has_nvidia OR NOT gpus))
    return()
  endif()
  _tandem_find_hsa_tools(obstacle)
  if(NOT obstacle)
    set(${choice} hsa PARENT_SCOPE)
  elseif(gpus)
    message(WARNING "Tandem will not use this machine's AMD GPU (${gpus}), because ${obstacle}\n"
      "With -DTANDEM_GPU=none it does not look for one.")
  endif()
endfunction()

# Tasks are called through pointers from a kernel in another file, which takes relocatable device code.
# -mcumode keeps a work-group on one compute unit of an RDNA GPU, so that its barriers need not invalidate a cache.
function(_tandem_amdgpu_flags result)
  list(TRANSFORM TANDEM_HSA_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE targets)
  _tandem_code_object_version(version ${TANDEM_HSA_ARCHITECTURES})
  set(${result} ${targets} -fgpu-rdc --no-offload-new-driver -mcumode -mcode-object-version=${version}
    --rocm-device-lib-path=${TANDEM_HSA_DEVICE_LIBS} PARENT_SCOPE)
endfunction()

function(_tandem_set_amdgpu_options target)
  get_property(root GLOBAL PROPERTY tandem_backend_root)
  _tandem_amdgpu_flags(flags)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir
    OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND flags -xhip -nogpuinc -isystem${resources}/include/cuda_wrappers
    -include${root}/runtime/hsa/device/prelude.hpp
    # Unoptimised code overflows a lane's stack. tandem::fail counts on a return statement after it.
    "SHELL:-Xarch_device -O3" "SHELL:-Xarch_device -Werror=return-type" ${ARGN})
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# The compiler itself loads this, so it takes none of the project's flags.
function(_tandem_add_clang_plugin folder)
  set(plugin ${CMAKE_CURRENT_BINARY_DIR}/tandem_plugin.so)
  set(sources plugin.cpp result_slots.hpp stack_guards.hpp unwinding.hpp ../stack_limit.hpp)
  list(TRANSFORM sources PREPEND ${folder}/)
  add_custom_command(OUTPUT ${plugin} DEPENDS ${sources} VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -DNDEBUG -fno-rtti -fno-exceptions -fPIC -shared
      -isystem ${tandem_hsa_llvm}/include ${folder}/plugin.cpp -o ${plugin})
  add_custom_target(tandem_plugin DEPENDS ${plugin})
  set_property(GLOBAL PROPERTY tandem_clang_plugin ${plugin})
endfunction()

function(_tandem_add_hsa_backend)
  if(TARGET tandem_hsa)
    return()
  endif()
  _tandem_find_hsa_tools(obstacle)
  if(obstacle)
    message(FATAL_ERROR "Tandem cannot build for AMD GPUs, because ${obstacle}")
  endif()
  get_property(root GLOBAL PROPERTY tandem_backend_root)
  _tandem_add_clang_plugin(${root}/runtime/hsa/compiler)

  add_library(tandem_hsa_workers OBJECT ${root}/runtime/hsa/device/workers.cpp)
  _tandem_set_amdgpu_options(tandem_hsa_workers)
  target_link_libraries(tandem_hsa_workers PRIVATE tandem::tandem)

  file(GLOB sources CONFIGURE_DEPENDS ${root}/runtime/hsa/*.cpp)
  add_library(tandem_hsa STATIC ${sources})
  target_include_directories(tandem_hsa SYSTEM PRIVATE ${TANDEM_HSA_INCLUDE_DIR})
  target_link_libraries(tandem_hsa PUBLIC tandem::tandem PRIVATE fmt::fmt ${CMAKE_DL_LIBS}
    INTERFACE $<TARGET_OBJECTS:tandem_hsa_workers>)
  set_target_properties(tandem_hsa PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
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

  # Scalar registers are spilled to the lanes of a vector one. Clang 19 may move that into a register in which inactive
  # lanes still have values, unless it is set aside first.
  if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 20)
    target_link_options(tandem_hsa INTERFACE "SHELL:-Xoffload-linker -plugin-opt=-amdgpu-prealloc-sgpr-spill-vgprs")
  endif()
endfunction()

function(_tandem_compile_for_hsa target)
  _tandem_add_hsa_backend()
  get_property(plugin GLOBAL PROPERTY tandem_clang_plugin)
  _tandem_set_amdgpu_options(${target} "SHELL:-Xarch_device \"-fpass-plugin=${plugin}\"")
  add_dependencies(${target} tandem_plugin)
  # As properties, so that the user may call target_link_libraries with or without keywords.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES tandem_hsa)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES tandem_hsa)
endfunction()
