include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(tandem_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tandem)

install(TARGETS tandem EXPORT tandem-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tandem TYPE INCLUDE)
install(EXPORT tandem-targets NAMESPACE tandem:: DESTINATION ${tandem_package_dir})

# The GPU back ends are installed as source: each is compiled together with the user's tasks.
install(FILES runtime/backend.hpp runtime/device_stream.hpp runtime/profiler.hpp DESTINATION ${tandem_package_dir}/runtime)
install(DIRECTORY runtime/cuda runtime/hsa DESTINATION ${tandem_package_dir}/runtime)

write_basic_package_version_file(tandem-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(GLOB tandem_package_files cmake/tandem-*.cmake)
install(FILES ${tandem_package_files} ${PROJECT_BINARY_DIR}/tandem-config-version.cmake
  DESTINATION ${tandem_package_dir})
install(FILES LICENSE TYPE DOC)
