example_can_build(ready uts CLI11_FOUND)
if(ready)
  example_program(uts main.cpp example_command)
endif()
