# Each model must hold as it stands, and must fail under each of the weakenings that it lists as its mtype.

function(add_model_test name)
  add_test(NAME models.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${ARGN})
  set_tests_properties(models.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

foreach(model deque sleep board ring grid takeover graph kernels)
  add_model_test(${model} ${model})

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model}.pml)
  file(READ ${model}.pml text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX REPLACE ".*mtype = {([^}]*)}.*" "\\1" text "${text}")
  string(REGEX MATCHALL "[a-z_]+" weakenings "${text}")
  foreach(weakening IN LISTS weakenings)
    add_model_test(${model}.fails_when.${weakening} ${model} ${weakening})
  endforeach()
endforeach()
