# tandem::kernels is a shared library that holds all of Tandem, because the kernels that it loads call into it.
# Link it instead of tandem::tandem. It finds the headers that kernels include in the folder include/ beside itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tandem_kernels SHARED ${sources})
add_library(tandem::kernels ALIAS tandem_kernels)
target_compile_features(tandem_kernels PUBLIC cxx_std_20)
target_compile_definitions(tandem_kernels PRIVATE TANDEM_VERSION="${PROJECT_VERSION}")
target_include_directories(tandem_kernels PUBLIC include ${PROJECT_SOURCE_DIR}/include PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tandem_kernels PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,tandem> fmt::fmt ${CMAKE_DL_LIBS})
target_compile_options(tandem_kernels PRIVATE -fno-semantic-interposition)
# An interpreter may close its module while the runtime's threads and the kernels are still there.
target_link_options(tandem_kernels PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
set_target_properties(tandem_kernels PROPERTIES
  UNITY_BUILD ${TANDEM_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
tandem_set_warnings(tandem_kernels)

# The static CUDA runtime looks for the driver only when it is first used, so the library loads without one.
if(TANDEM_GPU_BACKEND STREQUAL "cuda")
  find_package(CUDAToolkit 12.8 QUIET)
endif()
if(CUDAToolkit_FOUND)
  find_path(tandem_nvrtc_headers nvrtc.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_path(tandem_nvjitlink_headers nvJitLink.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(CUDAToolkit_FOUND AND NOT (tandem_nvrtc_headers AND tandem_nvjitlink_headers))
  message(WARNING "The kernels of Python and Lua will not use the GPU: install CUDA's NVRTC and nvJitLink, with headers")
elseif(CUDAToolkit_FOUND)
  target_include_directories(tandem_kernels SYSTEM PRIVATE ${tandem_nvrtc_headers} ${tandem_nvjitlink_headers})
  target_sources(tandem_kernels PRIVATE ${PROJECT_SOURCE_DIR}/runtime/cuda/linked_backend.cpp)
  target_link_libraries(tandem_kernels PRIVATE CUDA::cudart_static)
  target_compile_definitions(tandem_kernels PRIVATE TANDEM_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
  target_link_options(tandem_kernels PRIVATE LINKER:--exclude-libs,libcudart_static.a)
endif()

# The workers are linked in, and each kernel is compiled for them by this build's Clang. What that needs goes among
# the headers, which count towards a kernel's name in the cache.
if(TANDEM_GPU_BACKEND STREQUAL "hsa")
  _tandem_add_hsa_backend()
  get_property(plugin GLOBAL PROPERTY tandem_clang_plugin)
  add_dependencies(tandem_kernels tandem_plugin)
  # To link the target itself would name the whole archive twice.
  target_sources(tandem_kernels PRIVATE $<TARGET_OBJECTS:tandem_hsa> $<TARGET_OBJECTS:tandem_hsa_workers>)
  target_link_options(tandem_kernels PRIVATE $<TARGET_PROPERTY:tandem_hsa,INTERFACE_LINK_OPTIONS>)
  _tandem_code_object_version(version ${TANDEM_HSA_ARCHITECTURES})
  target_compile_definitions(tandem_kernels PRIVATE TANDEM_HSA_COMPILER="${CMAKE_CXX_COMPILER}"
    TANDEM_HSA_DEVICE_LIBS="${TANDEM_HSA_DEVICE_LIBS}" TANDEM_HSA_CODE_VERSION="${version}")
  set(hsa_files ${plugin} ${PROJECT_SOURCE_DIR}/runtime/hsa/device/failing.hpp)
  set_target_properties(tandem_kernels PROPERTIES _tandem_hsa_files "${hsa_files}")
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/include/hsa)
  foreach(file IN LISTS hsa_files)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/lib/include/hsa/${name} SYMBOLIC)
  endforeach()
endif()

# In the build folder the headers are links, so that they are never stale.
foreach(folder ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/include)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.hpp)
  foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH parent)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/include/${parent})
    file(CREATE_LINK ${folder}/${header} ${PROJECT_BINARY_DIR}/lib/include/${header} SYMBOLIC)
  endforeach()
endforeach()

# Installs the library and its headers beside a module, which should have $ORIGIN as its INSTALL_RPATH.
# Further arguments, such as COMPONENT, go to install().
function(tandem_install_kernels destination)
  install(TARGETS tandem_kernels LIBRARY DESTINATION ${destination} ${ARGN})
  install(DIRECTORY ${tandem_SOURCE_DIR}/include ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include
    DESTINATION ${destination} ${ARGN})
  get_target_property(hsa_files tandem_kernels _tandem_hsa_files)
  if(hsa_files)
    install(FILES ${hsa_files} DESTINATION ${destination}/include/hsa ${ARGN})
  endif()
endfunction()
