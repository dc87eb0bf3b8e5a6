# Programs that must not compile, each with one error that explains why, beside their remedies, which must.

set(host_compiler ${CMAKE_CXX_COMPILER} -std=c++20 -I${PROJECT_SOURCE_DIR}/include)

# The header takes most of each case's time, so it is compiled once.
set(header ${CMAKE_CURRENT_BINARY_DIR}/precompiled.hpp)
file(CONFIGURE OUTPUT ${header} CONTENT "#include <tandem/pipeline.hpp>\n#include <tandem/tandem.hpp>\n")
add_test(NAME misuse.header COMMAND ${host_compiler} -x c++-header ${header} -o ${header}.gch)
set_tests_properties(misuse.header PROPERTIES FIXTURES_SETUP host_header)

set(host_command ${host_compiler} -include ${header} -fsyntax-only ${CMAKE_CURRENT_SOURCE_DIR}/host_cases.cpp)

if(TANDEM_GPU_BACKEND STREQUAL "cuda")
  # The options that tandem_enable_gpu gives a target, taken out of their generator expressions.
  get_target_property(options tandem_cuda COMPILE_OPTIONS)
  string(REGEX MATCHALL "--[^;>]+" options "${options}")
  set(cuda_command ${CMAKE_CUDA_COMPILER} -std=c++20 ${options} --device-c -o /dev/null
    -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/cuda_cases.cu)
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND cuda_command -ccbin ${CMAKE_CUDA_HOST_COMPILER})
  endif()
endif()

# `compiler` is host or cuda. An empty sentence means that the cases must compile.
function(add_cases compiler sentence)
  foreach(case IN LISTS ARGN)
    set(name misuse.${compiler}.${case})
    set(compile ${${compiler}_command} -DCASE=${case})
    if(NOT ${compiler}_command)
      add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: this build has no ${compiler} compiler")
      set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
    elseif(sentence STREQUAL "")
      add_test(NAME ${name} COMMAND ${compile})
    else()
      add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} "-DCOMPILE=${compile}" "-DSENTENCE=${sentence}"
        -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_refusal.cmake)
    endif()
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED ${compiler}_header)
  endforeach()
endfunction()

add_cases(host "" remedies)
add_cases(host "tandem: a generic or overloaded callable cannot take arguments"
  generic_lambda generic_loop_body overloaded_object refused_task_is_used)
add_cases(host "tandem: the first parameter of a loop body must be the index" loop_without_index)
add_cases(host "tandem: the length of a loop must be an integer" text_as_length)
add_cases(host "tandem: the function given to tandem::ordered takes the index" predecessors_not_returned)
add_cases(host "tandem: tandem::ordered is for for_each" ordered_reduction)
add_cases(host "tandem: tandem::earlier comes right after the index" earlier_in_plain_loop)
add_cases(host "tandem: a body that takes tandem::earlier<T> returns T" earlier_of_another_type)
add_cases(host "tandem: a body that takes tandem::earlier sees only the results" earlier_beside_written_view)
add_cases(host "tandem: tandem::tiled is an argument of a loop" tiles_outside_loop)
add_cases(host "tandem: the number of arguments differs" too_few_arguments too_many_arguments)
add_cases(host "tandem: a buffer, slice or span must be bound to a parameter of type tandem::in, out or inout"
  buffer_as_buffer slice_as_span span_as_span slices_as_vector tile_as_value)
add_cases(host "tandem: a span or slice parameter declares no dependency" vector_as_span)
add_cases(host "tandem: a temporary container would be gone before the task runs"
  temporary_vector temporary_buffer temporary_in_copy temporaries_in_list temporary_soa)
add_cases(host "tandem: a read-only range cannot be bound to tandem::out or inout"
  writing_to_const writing_to_const_tile)
add_cases(host "tandem: the argument for a view must be a contiguous range of the same element type"
  other_element_type pointer_as_view tile_as_range)
add_cases(host "tandem: a tandem::list must be of in, out or inout" number_as_list)
add_cases(host "tandem: a non-const reference parameter would change only a copy"
  reference_to_number reference_to_vector reference_in_loop)
add_cases(host "tandem: a task<void> has no value to pass" void_task_as_value)
add_cases(host "tandem: an argument does not convert to the type of its parameter" text_as_number)
add_cases(host "must be a function object or lambda marked TANDEM_FN" function_on_gpu)
add_cases(host "its members and captures must be trivially copyable" string_capture)
add_cases(host "tandem: the arguments of an on_gpu or anywhere task must be views or trivially copyable values"
  string_argument ref_on_gpu)
add_cases(host "tandem: the result of an on_gpu or anywhere task must be trivially copyable"
  string_result string_reduction)
add_cases(host "tandem: a recorded task runs many times" recorded_task_argument)
add_cases(host "tandem: the result of a recorded task becomes a tandem::variable" recorded_result)
add_cases(host "tandem: a native task cannot return a value" native_result)
add_cases(host "tandem: a task that takes a stream must be on_gpu" native_anywhere)
add_cases(host "tandem: tandem::either takes two lambdas or function objects" unlike_halves swapped_halves)
add_cases(host "tandem: a source returns a std::optional" endless_source)
add_cases(host "tandem: a source runs on_cpu" source_on_gpu)
add_cases(host "tandem: a stage's first parameter must take the item" stage_of_other_item)
add_cases(host "tandem: the stage before this one takes its item by value" stage_after_sink)
add_cases(host "tandem: a parallel stage runs on several items at once" parallel_stage_writes)
add_cases(host "tandem: an on_gpu or anywhere stage is copied for each item" mutable_gpu_stage)
add_cases(host "tandem: a buffer holds plain zeroed data" buffer_of_strings)
add_cases(host "tandem: the argument for a 2-D view must be a 2-D slice" buffer_as_tile)
add_cases(host "tandem: as_2d only borrows" temporary_in_tile)
add_cases(host "tandem: the argument for a view of a tandem::soa must be a soa" buffer_as_soa)
add_cases(host "tandem: a soa holds a trivially copyable struct"
  soa_of_strings soa_of_arrays soa_of_bits soa_of_derived)

add_cases(cuda "" marked_lambda host_calls_in_team_on_cpu)
add_cases(cuda "must be a function object or lambda marked TANDEM_FN" unmarked_lambda)
# No trait tells whether a call operator is marked, so this sentence is nvcc's own.
add_cases(cuda "from a __host__ __device__ function is not allowed" unmarked_object)
add_cases(cuda "its members and captures must be trivially copyable" marked_lambda_with_string)
