# libFuzzer programs for the readers of files, to be run by hand: see README.md.
option(TANDEM_BUILD_FUZZERS "Build the fuzzers; needs Clang" OFF)
if(NOT TANDEM_BUILD_FUZZERS)
  return()
elseif(NOT CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  message(FATAL_ERROR "The fuzzers need Clang, and -fsanitize=fuzzer-no-link in CMAKE_CXX_FLAGS; see tests/fuzz/README.md")
endif()

function(tandem_add_fuzzer name)
  add_executable(fuzz_${name} ${name}.cpp ${ARGN})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(fuzz_${name} PRIVATE fmt::fmt)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  tandem_set_warnings(fuzz_${name})
endfunction()

tandem_add_fuzzer(circuit ${PROJECT_SOURCE_DIR}/examples/circuit/aiger.cpp)
tandem_add_fuzzer(trace)
target_link_libraries(fuzz_trace PRIVATE tandem::tandem)
