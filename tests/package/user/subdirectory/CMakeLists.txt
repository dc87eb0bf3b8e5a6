# Only this folder knows of the GPU; the program that links the library is in the one above.
add_library(squares STATIC ../squares.cpp)
target_link_libraries(squares PUBLIC tandem::tandem)
tandem_enable_gpu(squares)
