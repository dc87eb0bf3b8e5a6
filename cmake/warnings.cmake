option(TANDEM_WARNINGS_AS_ERRORS "Stop Tandem's own build at a warning" OFF)

function(tandem_set_warnings target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion;-Wno-sign-conversion>")
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${TANDEM_WARNINGS_AS_ERRORS})
endfunction()
