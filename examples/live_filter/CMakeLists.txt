example_can_build(ready live_filter CLI11_FOUND)
if(ready)
  example_program(live_filter main.cpp example_command)
endif()
