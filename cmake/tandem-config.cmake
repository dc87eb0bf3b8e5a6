include(${CMAKE_CURRENT_LIST_DIR}/tandem-dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tandem-targets.cmake)

set(tandem_backend_root ${CMAKE_CURRENT_LIST_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/tandem-gpu.cmake)
