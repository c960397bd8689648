# Finding packages and checking that they fit needs no LLVM, so mlpack-runtime has it too.
add_library(mlpk_session STATIC call_graph.cpp catalogue.cpp search_path.cpp session.cpp)
target_include_directories(mlpk_session PUBLIC include)
target_link_libraries(mlpk_session PUBLIC mlpk_loader mlpk_formats)
mlpk_reuse_headers(mlpk_session)
mlpk_layer(mlpk_session . mlpk_loader)

# Whoever links this adds LLVM. Its inline functions must be those of its build, which has no assertions.
add_library(mlpk_orc STATIC orc.cpp)
target_include_directories(mlpk_orc SYSTEM PRIVATE ${MLPK_LLVM_ROOT}/include)
target_compile_definitions(mlpk_orc PRIVATE NDEBUG)
target_link_libraries(mlpk_orc PUBLIC mlpk_session)
if(MLPK_SANITIZE)
  # LLVM's inline allocators would poison memory that its uninstrumented libraries then hand out.
  target_compile_options(mlpk_orc PRIVATE -fno-sanitize=address)
endif()

# libmlpk_session.so. The shared loader comes first, so that the static one gives only code without state.
add_library(mlpk_session_shared SHARED c_api.cpp)
target_include_directories(mlpk_session_shared INTERFACE include)
target_link_libraries(mlpk_session_shared PUBLIC mlpk_loader_shared PRIVATE mlpk_orc ${MLPK_LIB_LLVM})
set_target_properties(
  mlpk_session_shared PROPERTIES OUTPUT_NAME mlpk_session VERSION ${PROJECT_VERSION} SOVERSION 1
                                 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(mlpk_session_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--gc-sections LINKER:--as-needed)
add_library(mlpk::session ALIAS mlpk_session_shared)
