example_can_build(ready matmul CLI11_FOUND)
if(ready)
  example_program(matmul matmul.cpp example_command)
endif()
