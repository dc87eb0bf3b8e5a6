# Tandem as another project gets it: installed and then moved, or fetched from a git URL.

cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)

foreach(route installed fetched thread_sanitizer)
  add_test(NAME package.${route}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${route} ${PROJECT_BINARY_DIR} ${TANDEM_GPU_BACKEND})
  set_tests_properties(package.${route} PROPERTIES TIMEOUT 900 COST 60 SKIP_RETURN_CODE 77
    ENVIRONMENT "${toolchain_environment}" ENVIRONMENT_MODIFICATION PATH=path_list_append:${cmake_folder})
endforeach()
