example_can_build(ready mandelbrot CLI11_FOUND PNG_FOUND)
if(ready)
  example_program(mandelbrot mandelbrot.cpp "example_command;example_png")
endif()
