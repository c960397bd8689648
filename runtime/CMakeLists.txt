# The freestanding headers that every package carries.
add_library(mlpk_core INTERFACE)
target_include_directories(mlpk_core INTERFACE core/include)
mlpk_layer(mlpk_core core)

# The loader, as libmlpk_loader.a and libmlpk_loader.so. Its pool is the one that packages carry in extras/.
file(GLOB loader_sources CONFIGURE_DEPENDS loader/*.cpp)
add_library(mlpk_loader_objects OBJECT ${loader_sources} core/extras/mlpk_pool.c)
target_include_directories(mlpk_loader_objects PRIVATE loader/include core/extras)
target_link_libraries(mlpk_loader_objects PRIVATE mlpk_formats)
set_target_properties(mlpk_loader_objects PROPERTIES C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
set_source_files_properties(core/extras/mlpk_pool.c PROPERTIES COMPILE_OPTIONS -O2)
# It holds the last error, of which the session's library must not take a copy from the static loader.
set_source_files_properties(loader/c_api.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The static one has mlpk_formats in it, so that users link one library of ours.
add_library(mlpk_loader STATIC $<TARGET_OBJECTS:mlpk_loader_objects> $<TARGET_OBJECTS:mlpk_formats>
                               $<TARGET_OBJECTS:mlpk_value>)
add_library(mlpk_loader_shared SHARED $<TARGET_OBJECTS:mlpk_loader_objects>)
foreach(library mlpk_loader mlpk_loader_shared)
  target_include_directories(${library} INTERFACE loader/include)
  target_link_libraries(${library} PUBLIC mlpk_core PRIVATE mlpk_formats Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(
  mlpk_loader_shared PROPERTIES OUTPUT_NAME mlpk_loader VERSION ${PROJECT_VERSION} SOVERSION 1
                                LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/loader/exports.map)
target_link_options(mlpk_loader_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/loader/exports.map
                    LINKER:--gc-sections)
# For the session's library alone: see loader/c_api.h.
file(CONFIGURE OUTPUT private.map CONTENT
     "MLPK_PRIVATE_@PROJECT_VERSION@ { global: _ZN4mlpk6loader24record_current_exceptionEv; };\n")
target_link_options(mlpk_loader_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/private.map)
mlpk_layer(mlpk_loader loader mlpk_core mlpk_formats)
add_library(mlpk::loader ALIAS mlpk_loader_shared)
add_library(mlpk::loader_static ALIAS mlpk_loader)

add_subdirectory(python)

if(MLPK_LOADER_ONLY)
  return()
endif()

add_subdirectory(jit)
add_subdirectory(serve)
mlpk_library(feed feed USES mlpk_data mlpk_media)
mlpk_library(remote remote USES mlpk_formats mlpk_core)
