# mlpk::llvm is Clang, LLD and LLVM 19 as libraries, and MLPK_CLANG_HEADERS lists Clang's freestanding headers.
# They are found by file, because the CMake packages of LLVM want every one of its tools to be installed.
set(MLPK_LLVM_ROOT /usr/lib/llvm-19 CACHE PATH "Where LLVM, Clang and LLD 19 are installed")

add_library(mlpk::llvm INTERFACE IMPORTED)
target_include_directories(mlpk::llvm INTERFACE ${MLPK_LLVM_ROOT}/include)
foreach(name lldELF lldCommon clang-cpp LLVM)
  find_library(MLPK_LIB_${name} ${name} PATHS ${MLPK_LLVM_ROOT}/lib NO_DEFAULT_PATH REQUIRED)
  target_link_libraries(mlpk::llvm INTERFACE ${MLPK_LIB_${name}})
endforeach()
find_library(MLPK_LIB_zstd zstd REQUIRED)
target_link_libraries(mlpk::llvm INTERFACE ${MLPK_LIB_zstd} ZLIB::ZLIB Threads::Threads)

set(folder ${MLPK_LLVM_ROOT}/lib/clang/19/include)
file(GLOB MLPK_CLANG_HEADERS ${folder}/__stddef_*.h ${folder}/__stdarg_*.h)
foreach(name float limits stdalign stdarg stdbool stddef stdint)
  list(APPEND MLPK_CLANG_HEADERS ${folder}/${name}.h)
endforeach()
