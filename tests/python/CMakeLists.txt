if(NOT TARGET tandem_python)
  add_test(NAME python COMMAND sh -c "echo 'The Python binding was not built; scripts/test builds it'; exit 77")
  set_tests_properties(python PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
set(pytest ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python TANDEM_CACHE=${PROJECT_BINARY_DIR}/kernel-cache
  ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider)
tandem_test_on(none python ${pytest} ${CMAKE_CURRENT_SOURCE_DIR})
set(on_devices test_devices.py test_loops.py test_gpu_sharing.py test_graphs.py test_reuse.py)
list(TRANSFORM on_devices PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
tandem_test_on(sim python ${pytest} ${on_devices})
tandem_test_on(cuda python ${pytest} ${on_devices})
