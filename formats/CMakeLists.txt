mlpk_library(formats . USES mlpk::libarchive OpenSSL::Crypto)
target_link_libraries(mlpk_formats PUBLIC mlpk_core)

# mlpk-schema shares these objects, so that it builds whatever state its own output is in.
add_library(mlpk_value OBJECT value/node.cpp value/json.cpp)
target_include_directories(mlpk_value PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mlpk_value PUBLIC fmt::fmt)
target_sources(mlpk_formats PRIVATE $<TARGET_OBJECTS:mlpk_value> generated/manifest.cpp
                                    generated/spec.cpp)
mlpk_embed(mlpk_formats embedded_schema ${CMAKE_CURRENT_SOURCE_DIR}/generated/manifest.schema.json)

# The loader needs nothing below.
if(MLPK_LOADER_ONLY)
  return()
endif()

target_sources(mlpk_formats PRIVATE generated/plan.cpp)
mlpk_library(onnx onnx USES mlpk_formats)
mlpk_library(tensors tensors USES mlpk_onnx ZLIB::ZLIB)
find_library(MLPK_SPNG spng REQUIRED)
find_library(MLPK_TURBOJPEG turbojpeg REQUIRED)
find_library(MLPK_SNDFILE sndfile REQUIRED)
find_library(MLPK_SOXR soxr REQUIRED)
mlpk_library(media media USES mlpk_formats ${MLPK_SPNG} ${MLPK_TURBOJPEG} ${MLPK_SNDFILE} ${MLPK_SOXR})
find_library(MLPK_FLATBUFFERS libflatbuffers.a REQUIRED)
mlpk_library(tflite tflite USES mlpk_formats ${MLPK_FLATBUFFERS})
mlpk_library(oci oci USES mlpk_formats)
target_sources(mlpk_oci PRIVATE generated/image.cpp generated/oci.cpp)
mlpk_library(report report USES mlpk_formats)
target_sources(mlpk_report PRIVATE generated/report.cpp)
file(GLOB report_assets CONFIGURE_DEPENDS report/page/*)
mlpk_embed(mlpk_report report_asset ${report_assets})
mlpk_library(diff diff USES mlpk_formats)
target_sources(mlpk_diff PRIVATE generated/diff.cpp)

# Only libcurl's headers are used here. oci/client/curl.cpp opens the library when a registry is reached.
find_package(CURL 7.84 REQUIRED)
mlpk_library(oci_client oci/client USES mlpk_oci ${CMAKE_DL_LIBS})
target_include_directories(mlpk_oci_client SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})

# YAML is a library of its own, so that the loader does not link yaml-cpp.
find_package(yaml-cpp REQUIRED)
add_library(mlpk_yaml_object OBJECT value/yaml.cpp)
target_include_directories(mlpk_yaml_object PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mlpk_yaml_object PUBLIC fmt::fmt yaml-cpp)
add_library(mlpk_yaml STATIC $<TARGET_OBJECTS:mlpk_yaml_object> generated/package_spec.cpp)
target_link_libraries(mlpk_yaml PUBLIC mlpk_formats yaml-cpp)

add_subdirectory(schema)
