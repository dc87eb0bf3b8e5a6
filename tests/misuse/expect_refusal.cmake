# Runs COMPILE, which must fail with exactly one error, and that error must hold SENTENCE.
set(ENV{LC_ALL} C)
execute_process(COMMAND ${COMPILE} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)

# Semicolons and brackets mean something in a CMake list.
string(REGEX REPLACE "[][;]" "," plain "${output}")
string(REGEX MATCHALL ": (fatal )?error( #[0-9]+(-D)?)?: [^\n]*" errors "${plain}")
list(LENGTH errors count)
string(FIND "${errors}" "${SENTENCE}" position)

if(status EQUAL 0 OR NOT count EQUAL 1 OR position EQUAL -1)
  message(NOTICE "${output}")
  message(FATAL_ERROR "Expected one error, with \"${SENTENCE}\"; the compiler gave ${count} and exited with ${status}")
endif()
