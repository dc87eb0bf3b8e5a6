# Only the file that submits portable tasks goes through the GPU compiler, which is slow.
add_library(tandem_commands STATIC main.cpp commands.cpp)
target_link_libraries(tandem_commands PUBLIC tandem::tandem PRIVATE fmt::fmt)
target_compile_definitions(tandem_commands PRIVATE
  TANDEM_VERSION="${PROJECT_VERSION}" TANDEM_BUILT_WITH="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
tandem_set_warnings(tandem_commands)

add_executable(tandem_tool self_test.cpp)
set_target_properties(tandem_tool PROPERTIES OUTPUT_NAME tandem)
target_link_libraries(tandem_tool PRIVATE tandem_commands)
tandem_enable_gpu(tandem_tool)
tandem_set_warnings(tandem_tool)
install(TARGETS tandem_tool)
