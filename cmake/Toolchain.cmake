# mlpk::llvm is Clang, LLD and LLVM 19 as libraries, and MLPK_CLANG_HEADERS lists Clang's freestanding headers.
# They are found by file, because the CMake packages of LLVM want every one of its tools to be installed.
# They are linked statically, since loading the shared ones would take most of the time of a short command.
foreach(name lldELF lldWasm lldCommon clangCodeGen LLVMCore)
  find_library(MLPK_STATIC_${name} lib${name}.a PATHS ${MLPK_LLVM_ROOT}/lib NO_DEFAULT_PATH REQUIRED)
endforeach()
file(GLOB archives ${MLPK_LLVM_ROOT}/lib/libclang[A-Z]*.a ${MLPK_LLVM_ROOT}/lib/libLLVM*.a)

# LLD sets up every back end, and Clang any built-in plugin. These stand in for what no target of ours uses.
file(STRINGS ${MLPK_LLVM_ROOT}/include/llvm/Config/Targets.def unused REGEX "^LLVM_TARGET\\(")
list(FILTER unused EXCLUDE REGEX "\\((X86|AArch64|ARM|RISCV|WebAssembly)\\)")
list(JOIN unused "\n" unused)
configure_file(${CMAKE_CURRENT_LIST_DIR}/unused_llvm.cpp.in unused_llvm.cpp @ONLY)
add_library(mlpk_unused_llvm STATIC ${PROJECT_BINARY_DIR}/unused_llvm.cpp)
target_include_directories(mlpk_unused_llvm SYSTEM PRIVATE ${MLPK_LLVM_ROOT}/include)

find_library(MLPK_LIB_zstd zstd REQUIRED)
add_library(mlpk::llvm INTERFACE IMPORTED)
target_include_directories(mlpk::llvm INTERFACE ${MLPK_LLVM_ROOT}/include)
string(JOIN , group mlpk_unused_llvm ${MLPK_STATIC_lldELF} ${MLPK_STATIC_lldWasm} ${MLPK_STATIC_lldCommon} ${archives})
target_link_libraries(mlpk::llvm INTERFACE "$<LINK_GROUP:RESCAN,${group}>" ${MLPK_LIB_zstd} ZLIB::ZLIB Threads::Threads
                                           ${CMAKE_DL_LIBS})
target_link_options(mlpk::llvm INTERFACE LINKER:--gc-sections)

# The library for lazy linking shares its LLVM with the program that uses it.
find_library(MLPK_LIB_LLVM LLVM PATHS ${MLPK_LLVM_ROOT}/lib NO_DEFAULT_PATH REQUIRED)

set(folder ${MLPK_LLVM_ROOT}/lib/clang/19/include)
file(GLOB MLPK_CLANG_HEADERS ${folder}/__stddef_*.h ${folder}/__stdarg_*.h)
foreach(name float limits stdalign stdarg stdbool stddef stdint)
  list(APPEND MLPK_CLANG_HEADERS ${folder}/${name}.h)
endforeach()
