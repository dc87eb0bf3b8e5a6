# tandem::kernels is a shared library that holds all of Tandem, because the kernels that it loads call into it.
# Link it instead of tandem::tandem. It finds the headers that kernels include in the folder include/ beside itself.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT sources)
  return()
endif()

# Installs the library and its headers beside a module, which should have $ORIGIN as its INSTALL_RPATH.
# Further arguments, such as COMPONENT, go to install().
function(tandem_install_kernels destination)
endfunction()
