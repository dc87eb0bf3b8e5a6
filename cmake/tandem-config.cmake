include(${CMAKE_CURRENT_LIST_DIR}/tandem-dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tandem-targets.cmake)
set_property(TARGET tandem::tandem PROPERTY INTERFACE_LINK_LIBRARIES
  $<IF:$<BOOL:${TANDEM_SHARED}>,tandem::shared,tandem::static>)

set(tandem_backend_root ${CMAKE_CURRENT_LIST_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/tandem-gpu.cmake)

# A component installs two files here: one finds what it links, with find_dependency, and the other has its targets.
# Sets `absence` to why it cannot be used, or to nothing. In a function, so that a missing dependency fails only it.
function(_tandem_load_component name absence)
  set(files ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/tandem-${name})
  if(NOT EXISTS ${files}-targets.cmake)
    file(GLOB installed RELATIVE ${CMAKE_CURRENT_FUNCTION_LIST_DIR} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/tandem-*-targets.cmake)
    list(TRANSFORM installed REPLACE "^tandem-(.*)-targets.cmake$" "\\1")
    list(JOIN installed ", " installed)
    set(${absence} "This installation of Tandem has no component \"${name}\", only [${installed}]. A component is built \
if the library that it joins is installed when Tandem is configured." PARENT_SCOPE)
    return()
  endif()
  include(CMakeFindDependencyMacro)
  set(tandem_FIND_REQUIRED FALSE)
  set(tandem_NOT_FOUND_MESSAGE "")
  include(${files}-dependencies.cmake)
  if(NOT tandem_NOT_FOUND_MESSAGE)
    include(${files}-targets.cmake)
  endif()
  set(${absence} "${tandem_NOT_FOUND_MESSAGE}" PARENT_SCOPE)
endfunction()

foreach(tandem_component IN LISTS tandem_FIND_COMPONENTS)
  _tandem_load_component(${tandem_component} tandem_absence)
  string(COMPARE EQUAL "${tandem_absence}" "" tandem_${tandem_component}_FOUND)
  if(tandem_absence AND tandem_FIND_REQUIRED_${tandem_component})
    set(tandem_FOUND FALSE)
    set(tandem_NOT_FOUND_MESSAGE "${tandem_absence}")
  endif()
endforeach()
