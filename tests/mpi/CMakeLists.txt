if(NOT TARGET tandem::mpi OR NOT MPIEXEC_EXECUTABLE)
  return()
endif()

add_executable(mpi_tests main.cpp messages.cpp mishaps.cpp)
target_link_libraries(mpi_tests PRIVATE tandem::mpi doctest::doctest)
target_include_directories(mpi_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/examples)
target_compile_definitions(mpi_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
set_target_properties(mpi_tests PROPERTIES UNITY_BUILD ${TANDEM_UNITY_BUILD})
tandem_set_warnings(mpi_tests)

# Open MPI: as any user, with more ranks than cores and none bound, through shared memory alone, and quick to abort.
set(launch_settings OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_pml=ob1
  OMPI_MCA_btl=^tcp,openib,ofi,uct OMPI_MCA_odls_base_sigkill_timeout=0)
set(launch ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})

function(add_mpi_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${launch_settings}" TIMEOUT 60 SKIP_RETURN_CODE 77)
endfunction()

foreach(ranks 1 2 3)
  add_mpi_test(mpi.ranks_${ranks} ${launch} ${ranks} $<TARGET_FILE:mpi_tests> --test-suite=messages)
endforeach()
add_mpi_test(mpi.long_message ${launch} 1 $<TARGET_FILE:mpi_tests> --test-suite=long)
add_mpi_test(mpi.mishaps ${CMAKE_CURRENT_SOURCE_DIR}/check_mishaps $<TARGET_FILE:mpi_tests> ${launch})
if(TARGET heat)
  add_mpi_test(mpi.heat ${CMAKE_CURRENT_SOURCE_DIR}/check_heat $<TARGET_FILE:heat> ${launch})
endif()
