# mlpack_add_model(TARGET MODEL FILE... [keywords]) packages models when the project is built, and again when they
# change. It makes TARGET a library to link; where TARGET exists, the model is linked into it.
# docs/installing.md has the keywords. The command is the target mlpk::mlpack.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.25)

# Sets `machine` to the --target that the project's compiler builds for, or to nothing if that cannot be told.
# For a microcontroller, `cpu` and `float_abi` are what the compiler's flags say.
function(_mlpk_guess_machine)
  string(TOLOWER "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" platform)
  get_directory_property(options COMPILE_OPTIONS)
  string(REPLACE ";" " " flags "${CMAKE_C_COMPILER_ARG1} ${CMAKE_CXX_FLAGS} ${CMAKE_C_FLAGS} ${options}")
  set(machine "")
  set(cpu "")
  set(float_abi "")

  if(platform MATCHES "^linux-(x86_64|amd64)$")
    set(machine x86-64)
  elseif(platform MATCHES "^linux-(aarch64|arm64)$")
    set(machine aarch64)
  elseif(platform STREQUAL "linux-riscv64")
    set(machine riscv64)
  elseif(platform MATCHES "^windows-(x86_64|amd64)$")
    set(machine windows-x64)
  elseif(platform MATCHES "^darwin-(aarch64|arm64)$")
    set(machine macos-arm64)
  elseif(platform MATCHES "^(emscripten|wasi)-|-wasm32$")
    set(machine wasm32)
  elseif("-mcpu=${CMAKE_SYSTEM_PROCESSOR} ${flags}" MATCHES ".*-mcpu=(cortex-m[0-9a-z+.]+)")
    set(cpu ${CMAKE_MATCH_1})
    if(flags MATCHES ".*-mfloat-abi=([a-z]+)")
      set(float_abi ${CMAKE_MATCH_1})
    elseif(flags MATCHES "-mcpu=" AND NOT "${CMAKE_C_COMPILER_TARGET}${flags}" MATCHES "eabihf")
      set(float_abi soft)
    endif()
    if(cpu MATCHES "^cortex-m(0|0plus|1|3|23)($|[+.])" OR cpu MATCHES "\\+nodsp")
      set(machine cortex-m0)
    elseif(cpu MATCHES "^cortex-m(52|55|85)" AND NOT cpu MATCHES "\\+no(mve|fp)" AND NOT float_abi STREQUAL "soft")
      set(machine cortex-m55)
    elseif(cpu MATCHES "^cortex-m7")
      set(machine cortex-m7)
    else()
      set(machine cortex-m4)
    endif()
    # The target's own CPU is the careful choice: that of cortex-m7 has no double precision.
    if(cpu STREQUAL machine)
      set(cpu "")
    endif()
  elseif(flags MATCHES ".*-march=(rv32[0-9a-z_]+)")
    set(machine riscv32)
    set(cpu ${CMAKE_MATCH_1})
    if(flags MATCHES "-mabi=ilp32[fd]")
      set(float_abi hard)
    endif()
  elseif(platform STREQUAL "generic-riscv32")
    set(machine riscv32)
  endif()
  return(PROPAGATE machine cpu float_abi)
endfunction()

# Sets `name` to the package's. The build tool has to know the header's path before the header exists.
function(_mlpk_default_name model)
  if(model MATCHES "\\.[yY][aA]?[mM][lL]$")
    set(line "")
    if(EXISTS "${model}")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${model}")
      file(STRINGS "${model}" line REGEX "^name *:" LIMIT_COUNT 1)
    endif()
    if(NOT line MATCHES "^name *:[ \t]*[\"']?([A-Za-z0-9_]+)[\"']?[ \t]*(#.*)?$")
      message(FATAL_ERROR "mlpack_add_model: found no line `name: NAME` in ${model}. Add one, or give NAME.")
    endif()
    set(name ${CMAKE_MATCH_1})
  else()
    cmake_path(GET model STEM LAST_ONLY stem)
    string(ASCII 128 45 191 continues_utf8)
    string(REGEX REPLACE "[${continues_utf8}]" "" name "${stem}")
    string(REGEX REPLACE "[^A-Za-z0-9]" "_" name "${name}")
    string(REGEX REPLACE "^_+" "" name "${name}")
    if(name MATCHES "^[0-9]")
      set(name m_${name})
    endif()
  endif()
  return(PROPAGATE name)
endfunction()

# Target c's objects are the host's, so its sources are compiled with the project's compiler. How many files they
# are depends on the model, and only their own Makefile knows. Its paths are relative, as it cannot take spaces.
function(_mlpk_compile_sources folder name)
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "mlpack_add_model: TARGET c needs a C compiler. Add C to the project's languages.")
  endif()
  find_program(MLPK_MAKE NAMES gmake make NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  get_directory_property(flags COMPILE_OPTIONS)
  list(FILTER flags INCLUDE REGEX "^-[mf]")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
    list(APPEND flags ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET})
  endif()
  if(CMAKE_SYSROOT)
    list(APPEND flags "--sysroot='${CMAKE_SYSROOT}'")
  endif()
  if(CMAKE_SYSTEM_NAME MATCHES "^Generic")
    list(APPEND flags -fno-PIC)  # or the registry's table would be in RAM
  endif()
  list(JOIN flags " " flags)
  add_custom_command(
    OUTPUT "${folder}/compiled/lib${name}.a"
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS "${MLPK_MAKE}" -s -C "${folder}/targets/c/src"
            OUT=../../../compiled "CC='${CMAKE_C_COMPILER}' ${CMAKE_C_COMPILER_ARG1}" "AR='${CMAKE_AR}'"
            "CFLAGS=${CMAKE_C_FLAGS} ${flags}"
    DEPENDS "${folder}/include/${name}.h"
    COMMENT "Compiling the sources of ${name}"
    VERBATIM)
endfunction()

function(mlpack_add_model target)
  # Each of these keywords is the flag of the same name.
  set(switches NO_VECTORS)
  set(values NAME OPTIMIZE WEIGHTS PRECISION WEIGHTS_SECTION TEST_TOLERANCE)
  set(lists TARGET SHAPE DIM BOUND CONST STATE FEATURES CPU FLOAT_ABI MAX_RAM MAX_FLASH TEST_VECTOR)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${switches}" "${values}" "${lists};MODEL;OPTIONS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT DEFINED arg_MODEL)
    string(JOIN " " keywords ${switches} ${values} ${lists} OPTIONS DEPENDS)
    message(FATAL_ERROR "mlpack_add_model takes a target, then MODEL FILE..., then any of: ${keywords}\n"
                        "It has: ${ARGV}")
  elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
    list(REMOVE_ITEM arg_KEYWORDS_MISSING_VALUES OPTIONS DEPENDS)
    if(arg_KEYWORDS_MISSING_VALUES)
      message(FATAL_ERROR "mlpack_add_model: ${arg_KEYWORDS_MISSING_VALUES} has no value.")
    endif()
  endif()

  set(models "")
  foreach(model IN LISTS arg_MODEL)
    cmake_path(ABSOLUTE_PATH model NORMALIZE)
    if(IS_DIRECTORY "${model}")
      cmake_path(APPEND model mlpack.yaml)
    endif()
    list(APPEND models "${model}")
  endforeach()
  if(NOT DEFINED arg_NAME)
    list(GET models 0 model)
    _mlpk_default_name("${model}")
    set(arg_NAME "${name}")
  endif()
  if(NOT arg_NAME MATCHES "^[A-Za-z][A-Za-z0-9_]*$")
    message(FATAL_ERROR "mlpack_add_model: NAME takes a C identifier, but has \"${arg_NAME}\".")
  endif()

  if(NOT DEFINED arg_TARGET)
    _mlpk_guess_machine()
    if(NOT machine)
      message(FATAL_ERROR "mlpack_add_model cannot tell the machine from the system \"${CMAKE_SYSTEM_NAME}\" and the "
                          "processor \"${CMAKE_SYSTEM_PROCESSOR}\". Give TARGET; `TARGET c` suits any machine.")
    endif()
    set(arg_TARGET ${machine})
    if(NOT DEFINED arg_CPU)
      set(arg_CPU ${cpu})
    endif()
    if(NOT DEFINED arg_FLOAT_ABI)
      set(arg_FLOAT_ABI ${float_abi})
    endif()
  endif()
  list(GET arg_TARGET 0 machine)
  set(name ${arg_NAME})

  set(flags "")
  foreach(keyword IN LISTS switches values lists)
    string(TOLOWER --${keyword} flag)
    string(REPLACE _ - flag ${flag})
    if(NOT keyword IN_LIST switches)
      foreach(value IN LISTS arg_${keyword})
        list(APPEND flags ${flag} "${value}")
      endforeach()
    elseif(arg_${keyword})
      list(APPEND flags ${flag})
    endif()
  endforeach()

  set(library ${target})
  if(TARGET ${target})
    set(library ${target}_${name})
  endif()
  set(package "${CMAKE_CURRENT_BINARY_DIR}/mlpack-models/${library}/${name}.mlpk")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/mlpack-models/${library}/unpacked")
  set(archive "${folder}/targets/${machine}/lib${name}.a")
  file(MAKE_DIRECTORY "${folder}/include" "${folder}/extras")

  if(NOT TARGET mlpk::mlpack)
    _mlpk_provide_command()
  endif()
  add_custom_command(
    OUTPUT "${package}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND mlpk::mlpack build ${models} ${flags} ${arg_OPTIONS} -o "${package}" --depfile "${package}.d"
    DEPENDS mlpk::mlpack $<TARGET_FILE:mlpk::mlpack> ${models} ${arg_DEPENDS}
    DEPFILE "${package}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Packaging the model ${name}"
    VERBATIM)
  # The header is an output, so that what includes it is compiled again in the same run.
  add_custom_command(
    OUTPUT "${folder}/include/${name}.h" "${archive}" "${folder}/extras/mlpk_pool.c" "${folder}/extras/mlpk_agent.c"
    COMMAND "${CMAKE_COMMAND}" -E rm -rf "${folder}"
    COMMAND mlpk::mlpack extract "${package}" -C "${folder}"
    DEPENDS "${package}"
    COMMENT "Unpacking the model ${name}"
    VERBATIM)
  if(machine STREQUAL "c")
    _mlpk_compile_sources("${folder}" ${name})
    set(archive "${folder}/compiled/lib${name}.a")
  endif()
  add_custom_target(${library}_package ALL DEPENDS "${archive}")

  add_library(${library} STATIC IMPORTED GLOBAL)
  add_dependencies(${library} ${library}_package)
  target_include_directories(${library} INTERFACE "${folder}/include" "${folder}/extras")
  string(MAKE_C_IDENTIFIER ${name}_FOR_${machine} macro)
  string(TOUPPER ${macro} macro)
  target_compile_definitions(${library} INTERFACE ${macro})
  set_target_properties(${library} PROPERTIES IMPORTED_LOCATION "${archive}" SYSTEM OFF
                                              MLPK_PACKAGE "${package}" MLPK_FOLDER "${folder}")
  if(NOT library STREQUAL target)
    target_link_libraries(${target} PRIVATE ${library})
  endif()
endfunction()

cmake_policy(POP)
