find_package(TBB 2021.8 QUIET CONFIG GLOBAL)
if(NOT TBB_FOUND)
  message(STATUS "Skipping tandem::tbb: oneTBB not found")
  return()
endif()

add_library(tandem_tbb arena_host.cpp)
add_library(tandem::tbb ALIAS tandem_tbb)
target_include_directories(tandem_tbb PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tandem_tbb PUBLIC tandem::tandem TBB::tbb)
set_target_properties(tandem_tbb PROPERTIES EXPORT_NAME tbb POSITION_INDEPENDENT_CODE ON)
tandem_set_warnings(tandem_tbb)

install(TARGETS tandem_tbb EXPORT tandem-tbb-targets)
install(DIRECTORY include/tandem TYPE INCLUDE)
install(EXPORT tandem-tbb-targets NAMESPACE tandem:: DESTINATION ${tandem_package_dir})
install(FILES tandem-tbb-dependencies.cmake DESTINATION ${tandem_package_dir})
