# Tandem as another project gets it: installed and then moved, or fetched from a git URL.

set(toolchain "CXX=${CMAKE_CXX_COMPILER}" "CXXFLAGS=${CMAKE_CXX_FLAGS}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
  "CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}")
if(TANDEM_GPU_BACKEND STREQUAL "cuda")
  list(APPEND toolchain "CUDACXX=${CMAKE_CUDA_COMPILER}")
elseif(TANDEM_GPU_BACKEND STREQUAL "hsa")
  list(APPEND toolchain "HIP_DEVICE_LIB_PATH=${TANDEM_HSA_DEVICE_LIBS}")
endif()
cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)

foreach(route installed fetched thread_sanitizer)
  add_test(NAME package.${route}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${route} ${PROJECT_BINARY_DIR} ${TANDEM_GPU_BACKEND})
  set_tests_properties(package.${route} PROPERTIES TIMEOUT 900 COST 60 SKIP_RETURN_CODE 77
    ENVIRONMENT "${toolchain}" ENVIRONMENT_MODIFICATION PATH=path_list_append:${cmake_folder})
endforeach()
