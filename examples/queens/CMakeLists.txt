example_can_build(ready queens CLI11_FOUND)
if(ready)
  example_program(queens main.cpp example_command)
endif()
