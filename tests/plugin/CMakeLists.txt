add_library(test_plugin MODULE plugin.cpp)
target_link_libraries(test_plugin PRIVATE tandem::tandem)
# g++ marks exported inline variables as unique, and a library that has any is never unloaded.
target_link_options(test_plugin PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
tandem_set_warnings(test_plugin)

# The host has no Tandem of its own.
add_executable(plugin_tests host.cpp)
target_link_libraries(plugin_tests PRIVATE doctest::doctest ${CMAKE_DL_LIBS})
target_compile_definitions(plugin_tests PRIVATE TEST_PLUGIN="$<TARGET_FILE:test_plugin>")
add_dependencies(plugin_tests test_plugin)
tandem_set_warnings(plugin_tests)
add_test(NAME plugin COMMAND plugin_tests)
