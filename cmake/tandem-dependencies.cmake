# What the library links. Read by its own build and by the installed package.
find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)

# Headers alone, which only the library's own sources include.
if(NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/tandem-targets.cmake)
  find_package(nlohmann_json 3 REQUIRED)
endif()

if(NOT TARGET tandem::hwloc)
  find_path(TANDEM_HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
  find_library(TANDEM_HWLOC_LIBRARY hwloc REQUIRED)
  add_library(tandem::hwloc UNKNOWN IMPORTED)
  set_target_properties(tandem::hwloc PROPERTIES
    IMPORTED_LOCATION ${TANDEM_HWLOC_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${TANDEM_HWLOC_INCLUDE_DIR})
endif()
