cmake_minimum_required(VERSION 3.25)
project(mlpack-aot VERSION 0.1.0 LANGUAGES C CXX)

option(MLPK_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MLPK_LOADER_ONLY "Build only the loader library, which needs no LLVM" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
if(NOT MLPK_LOADER_ONLY)
  include(cmake/Toolchain.cmake)
endif()
include(cmake/Library.cmake)

add_subdirectory(formats)
add_subdirectory(runtime)
if(NOT MLPK_LOADER_ONLY)
  add_subdirectory(packager)
  add_subdirectory(cli)
endif()

if(MLPK_TESTS AND NOT MLPK_LOADER_ONLY)
  enable_testing()
  add_subdirectory(tests)
endif()
