example_library(circuit_model aiger.cpp evaluation.cpp)

example_can_build(ready circuit CLI11_FOUND)
if(NOT ready)
  return()
endif()

example_library(circuit_io command.cpp)
target_link_libraries(circuit_io PRIVATE CLI11::CLI11)

example_program(circuit main.cpp "circuit_model;circuit_io")

# Parsing the command line takes far longer to optimise than to run.
set_source_files_properties(command.cpp PROPERTIES COMPILE_OPTIONS -O0)
