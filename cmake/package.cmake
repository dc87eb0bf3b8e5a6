# What cpack makes: all that `cmake --install` would install, as an archive or, with -G DEB, a Debian package.

if(TARGET spectrogram)
  install(TARGETS spectrogram)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME tandem-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Tandem authors")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev (>= 9), libhwloc-dev")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

# These are matched against whole paths, and the checkout may itself lie under a folder called build.
string(REGEX REPLACE "([][+.*?()^$|\\])" "\\\\\\1" tandem_root_pattern ${PROJECT_SOURCE_DIR})
set(CPACK_SOURCE_IGNORE_FILES "^${tandem_root_pattern}/(build|\\.git($|/)|spectrogram\\.|CMakeUser)"
  "/__pycache__" "/\\.[a-z]+_cache")
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME tandem-${PROJECT_VERSION})

include(CPack)
