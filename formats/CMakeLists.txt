# What the loader needs is one library, whose folders are layers all the same.
set(sources)
set(below)
foreach(folder base value size tensor package)
  file(GLOB own CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/generated/*.cpp)
  list(APPEND sources ${own})
  add_library(mlpk_${folder}_layer INTERFACE)
  mlpk_layer(mlpk_${folder}_layer ${folder} ${below})
  set(below mlpk_${folder}_layer)
endforeach()
list(FILTER sources EXCLUDE REGEX "/value/[a-z]+\\.cpp$")
add_library(mlpk_formats STATIC ${sources} $<TARGET_OBJECTS:mlpk_value>)
target_include_directories(mlpk_formats PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(mlpk_formats PUBLIC fmt::fmt mlpk::libarchive OpenSSL::Crypto mlpk_core Threads::Threads)
mlpk_layer(mlpk_formats package mlpk_package_layer)
set_property(TARGET mlpk_formats PROPERTY UNITY_BUILD OFF) # the loader takes only the objects that it uses
mlpk_reuse_headers(mlpk_formats)
set_source_files_properties(base/text.cpp tensor/convert.cpp tensor/number.cpp data/csv.cpp data/table.cpp
                            PROPERTIES COMPILE_OPTIONS "${MLPK_HOT}")
mlpk_embed(mlpk_formats embedded_schema ${CMAKE_CURRENT_SOURCE_DIR}/package/generated/manifest.schema.json)

# mlpk-schema shares these objects, so that it builds whatever state its own output is in.
add_library(mlpk_value OBJECT value/node.cpp value/json.cpp)
target_include_directories(mlpk_value PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mlpk_value PUBLIC fmt::fmt)

if(MLPK_LOADER_ONLY)
  return()
endif()

# libarchive's writers bring all its formats with them, and so need the shared library, ahead of the static one.
# GCC has its linker drop a library that nothing before it needs.
find_package(LibArchive REQUIRED GLOBAL)
mlpk_library(write package/write USES mlpk_formats)
set_property(TARGET mlpk_write PROPERTY INTERFACE_LINK_LIBRARIES_DIRECT
             "-Wl,--push-state,--no-as-needed,${LibArchive_LIBRARIES},--pop-state")
mlpk_library(diff package/diff USES mlpk_formats)
mlpk_library(onnx onnx USES mlpk_formats)
find_library(MLPK_ZIP zip REQUIRED)
find_library(MLPK_CSV csv REQUIRED)
mlpk_library(data data USES mlpk_onnx ${MLPK_ZIP} ${MLPK_CSV})
find_library(MLPK_SPNG spng REQUIRED)
find_library(MLPK_TURBOJPEG turbojpeg REQUIRED)
find_library(MLPK_SNDFILE sndfile REQUIRED)
find_library(MLPK_SOXR soxr REQUIRED)
# The prelude is freestanding C that uses no other layer. Pictures are resized here as they are in a package.
add_library(mlpk_prelude INTERFACE)
mlpk_layer(mlpk_prelude ../packager/prelude)
mlpk_library(media media USES mlpk_formats mlpk_prelude ${MLPK_SPNG} ${MLPK_TURBOJPEG} ${MLPK_SNDFILE} ${MLPK_SOXR})
find_library(MLPK_FLATBUFFERS libflatbuffers.a REQUIRED)
mlpk_library(tflite tflite USES mlpk_formats ${MLPK_FLATBUFFERS})
mlpk_library(oci oci USES mlpk_write)

# YAML is a library of its own, so that the loader does not link yaml-cpp.
find_package(yaml-cpp REQUIRED)
add_library(mlpk_yaml_object OBJECT value/yaml.cpp)
target_include_directories(mlpk_yaml_object PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mlpk_yaml_object PUBLIC fmt::fmt yaml-cpp)
add_library(mlpk_yaml STATIC $<TARGET_OBJECTS:mlpk_yaml_object>)
target_link_libraries(mlpk_yaml PUBLIC mlpk_formats yaml-cpp)

add_subdirectory(schema)
