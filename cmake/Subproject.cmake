# What a project gets that adds this one with FetchContent or add_subdirectory: mlpack_add_model, and a command
# for it. Building the command takes minutes and needs LLVM, so one that is given or installed comes first.
set(MLPK_COMMAND "" CACHE FILEPATH "The mlpack to use; empty for an installed one of this version, or else to build it")
option(MLPK_BUILD_COMMAND "Build mlpack even if it is installed" OFF)
set(MLPK_HOST_CMAKE_ARGS "" CACHE STRING "Further arguments for configuring that build, as a list")
option(MLPK_LOADER "Build the loader library, as mlpk::loader and mlpk::loader_static" OFF)

set_property(GLOBAL PROPERTY MLPK_VERSION ${PROJECT_VERSION})
set_property(GLOBAL PROPERTY MLPK_HOST_BUILD "${PROJECT_BINARY_DIR}-host")
include(${CMAKE_CURRENT_LIST_DIR}/AddModel.cmake)

# For find_program. The PATH may also hold another release, or the unrelated library's programs.
function(_mlpk_is_this_version result candidate)
  get_property(version GLOBAL PROPERTY MLPK_VERSION)
  execute_process(COMMAND "${candidate}" --version OUTPUT_VARIABLE printed ERROR_QUIET TIMEOUT 60)
  if(NOT printed STREQUAL "mlpack ${version}\n")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# The command is a build of its own, so that it is for the host and has none of the project's toolchain or flags.
function(_mlpk_build_command folder)
  include(ExternalProject)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH source)
  set(arguments "")
  find_program(mlpk_ninja ninja NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  if(mlpk_ninja)
    list(APPEND arguments -G Ninja "-DCMAKE_MAKE_PROGRAM=${mlpk_ninja}")
  endif()
  # The compilers that scripts/build prefers.
  find_program(mlpk_clang clang++-19 NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  if(mlpk_clang)
    list(APPEND arguments -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19)
  endif()
  if("${CMAKE_C_COMPILER_LAUNCHER};${CMAKE_CXX_COMPILER_LAUNCHER}" MATCHES "[^;]*ccache")
    list(APPEND arguments -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_MATCH_0} -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_MATCH_0})
  endif()
  set(ignored CFLAGS CXXFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE CMAKE_BUILD_TYPE)
  if(CMAKE_CROSSCOMPILING)
    list(APPEND ignored CC CXX)
  endif()
  list(TRANSFORM ignored PREPEND --unset=)
  cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
  if(DEFINED ENV{CMAKE_BUILD_PARALLEL_LEVEL})
    set(jobs $ENV{CMAKE_BUILD_PARALLEL_LEVEL})
  endif()

  ExternalProject_Add(
    mlpk_host_command
    PREFIX "${folder}/steps"
    SOURCE_DIR "${source}"
    BINARY_DIR "${folder}"
    CONFIGURE_COMMAND "${CMAKE_COMMAND}" -E env ${ignored} "${CMAKE_COMMAND}" -S "${source}" -B "${folder}"
                      -DMLPK_TESTS=OFF ${arguments} ${MLPK_HOST_CMAKE_ARGS}
    BUILD_COMMAND "${CMAKE_COMMAND}" --build "${folder}" --target mlpack --parallel ${jobs}
    BUILD_ALWAYS TRUE
    BUILD_BYPRODUCTS "${folder}/bin/mlpack"
    INSTALL_COMMAND ""
    USES_TERMINAL_BUILD TRUE
    EXCLUDE_FROM_ALL TRUE)
endfunction()

# Defines mlpk::mlpack. The first mlpack_add_model calls it, so a project that wants only the loader builds no more.
function(_mlpk_provide_command)
  add_executable(mlpk::mlpack IMPORTED GLOBAL)
  if(MLPK_COMMAND)
    if(NOT EXISTS "${MLPK_COMMAND}" OR IS_DIRECTORY "${MLPK_COMMAND}")
      message(FATAL_ERROR "MLPK_COMMAND is ${MLPK_COMMAND}, and there is no such program.")
    endif()
    set(mlpk_command "${MLPK_COMMAND}")
  elseif(NOT MLPK_BUILD_COMMAND)
    find_program(mlpk_command mlpack VALIDATOR _mlpk_is_this_version NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  endif()

  if(mlpk_command)
    message(STATUS "mlpack: using ${mlpk_command}")
  else()
    get_property(folder GLOBAL PROPERTY MLPK_HOST_BUILD)
    message(STATUS "mlpack: the command will be built in ${folder}; MLPK_COMMAND names one to use instead")
    _mlpk_build_command("${folder}")
    add_dependencies(mlpk::mlpack mlpk_host_command)
    set(mlpk_command "${folder}/bin/mlpack")
  endif()
  set_target_properties(mlpk::mlpack PROPERTIES IMPORTED_LOCATION "${mlpk_command}")
endfunction()
