include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(tandem_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tandem)

install(TARGETS tandem tandem_shared tandem_chosen EXPORT tandem-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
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

# These find the rest from where they lie, so that the prefix can be moved.
function(tandem_install_pc name library requires)
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/tandem.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
tandem_install_pc(tandem -ltandem "")
tandem_install_pc(tandem-static -l:libtandem.a "hwloc, fmt >= 9")

if(TANDEM_SHARED)
  file(RELATIVE_PATH tandem_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  list(APPEND CMAKE_INSTALL_RPATH $ORIGIN/${tandem_bin_to_lib})
endif()
