if(TARGET tandem_lua AND TARGET circles_scene)
  add_executable(tandem-grid-circles lua/grid_circles.cpp)
  target_link_libraries(tandem-grid-circles PRIVATE circles_scene)
  tandem_enable_gpu(tandem-grid-circles)
  tandem_set_warnings(tandem-grid-circles)
  # It is of use only with a GPU, and nvcc is slow.
  set_target_properties(tandem-grid-circles PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
