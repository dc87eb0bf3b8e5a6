# The bindings to other languages, and the library of kernels that they stand on.
# A build that is only for the C++ library leaves them out.
set(by_default OFF)
if(PROJECT_IS_TOP_LEVEL AND TANDEM_BUILD_TESTS)
  set(by_default ON)
endif()
option(TANDEM_BUILD_BINDINGS "Build the bindings for which an interpreter is installed" ${by_default})
if(NOT TANDEM_BUILD_BINDINGS)
  return()
endif()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
