example_library(circles_scene quadtree.cpp scene.cpp)

example_can_build(ready circles CLI11_FOUND PNG_FOUND)
if(ready)
  example_program(circles main.cpp "circles_scene;example_command;example_png")
endif()
