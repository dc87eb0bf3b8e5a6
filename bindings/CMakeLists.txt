# The bindings to other languages, and the library of kernels that they stand on.
option(TANDEM_BUILD_BINDINGS "Build the bindings for which an interpreter is installed" ${PROJECT_IS_TOP_LEVEL})
if(NOT TANDEM_BUILD_BINDINGS)
  return()
endif()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
