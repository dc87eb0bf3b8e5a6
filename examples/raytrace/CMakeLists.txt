example_library(raytrace_scene scene.cpp)

example_can_build(ready raytrace CLI11_FOUND PNG_FOUND)
if(ready)
  example_program(raytrace main.cpp "raytrace_scene;example_command;example_png")
endif()
