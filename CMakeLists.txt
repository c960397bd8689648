cmake_minimum_required(VERSION 3.25)
project(mlpack-aot VERSION 0.1.0 LANGUAGES C CXX)

option(MLPK_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Toolchain.cmake)
include(cmake/Library.cmake)

add_subdirectory(formats)
add_subdirectory(runtime)
add_subdirectory(packager)
add_subdirectory(cli)

if(MLPK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
