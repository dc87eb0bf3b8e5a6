if(NOT TARGET tandem::tbb)
  return()
endif()

add_executable(tbb_tests arena.cpp flow_node.cpp waits.cpp)
target_link_libraries(tbb_tests PRIVATE tandem::tbb test_support)
tandem_bundle_tests(tbb_tests)
tandem_set_warnings(tbb_tests)
tandem_enable_gpu(tbb_tests)

tandem_test_on(sim tbb tbb_tests)
tandem_test_on(cuda tbb tbb_tests --source-file=*flow_node*)
