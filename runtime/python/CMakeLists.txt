# The Python package's native module, which holds the loader. pip builds it through scikit-build-core, which
# sets SKBUILD. Any other build makes it if Python's headers are there, and leaves the package in python/.
if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  set(MLPK_PYTHON_HEADERS ${Python_INCLUDE_DIRS})
elseif(NOT MLPK_LOADER_ONLY AND NOT MLPK_SANITIZE) # a plain interpreter cannot load a module with sanitisers
  # The stable ABI needs no interpreter, and the headers of any version from 3.11 will do.
  find_path(MLPK_PYTHON_HEADERS Python.h PATH_SUFFIXES python3.11 python3.12 python3.13 python3.14)
endif()
if(NOT MLPK_PYTHON_HEADERS)
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/mlpack_aot)
add_library(mlpk_python MODULE native.c $<TARGET_OBJECTS:mlpk_loader_objects>)
target_compile_definitions(mlpk_python PRIVATE Py_LIMITED_API=0x030B0000)
target_compile_options(mlpk_python PRIVATE -O2)
target_include_directories(mlpk_python SYSTEM PRIVATE ${MLPK_PYTHON_HEADERS})
target_link_libraries(mlpk_python PRIVATE mlpk_loader)
# -Bsymbolic keeps a program's own copy of the loader from answering this one's calls.
target_link_options(mlpk_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--gc-sections,--as-needed,-Bsymbolic)
set_target_properties(
  mlpk_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
                         LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(SKBUILD)
  # Each distribution has another version of fmt, so a wheel of the loader alone has it compiled in.
  if(MLPK_LOADER_ONLY)
    set_property(TARGET fmt::fmt PROPERTY INTERFACE_COMPILE_DEFINITIONS FMT_HEADER_ONLY)
  endif()
  install(TARGETS mlpk_python DESTINATION mlpack_aot COMPONENT python)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB sources CONFIGURE_DEPENDS mlpack_aot/*.py mlpack_aot/*.pyi mlpack_aot/py.typed)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
