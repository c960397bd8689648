# Language level, warnings and output folders for every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Most of a file's time goes into the templates that its neighbours use too, so a target's files are compiled a dozen at
# a time. A name in an anonymous namespace must therefore be unique within its target.
option(MLPK_UNITY "Compile several files as one" ON)
set(CMAKE_UNITY_BUILD ${MLPK_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

# Most of the packager is cold code that builds much sooner at -O1. Hot files add MLPK_HOT, which is empty where
# the precompiled headers may be unoptimised, since Clang would then refuse them.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
  set(MLPK_HOT -O2)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# GCC takes the files that are compiled as one for headers, and version 12 sees overlaps in std::string that are none.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage;-Wno-restrict>")

set(MLPK_SANITIZE "" CACHE STRING "Sanitisers to build with, as -fsanitize takes them")
option(MLPK_FUZZ "Build for libFuzzer, with the address and undefined-behaviour sanitisers" OFF)
if(MLPK_FUZZ)
  set(MLPK_SANITIZE address,undefined)
  add_compile_options(-fsanitize=fuzzer-no-link)
  # An index past a vector's size but within its capacity is no fault to a sanitiser.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
if(MLPK_SANITIZE)
  add_compile_options(-fsanitize=${MLPK_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  # Tests wait mostly for the build, and a fuzzer for its runs.
  if(NOT MLPK_FUZZ)
    add_compile_options(-O0)
    set(MLPK_HOT "")
  endif()
  add_link_options(-fsanitize=${MLPK_SANITIZE})
endif()
