mlpk_library(formats . USES mlpk::libarchive OpenSSL::Crypto)
target_link_libraries(mlpk_formats PUBLIC mlpk_core)
mlpk_library(tensors tensors USES mlpk_onnx ZLIB::ZLIB)
mlpk_library(onnx onnx USES mlpk_formats)

# mlpk-schema shares these objects, so that it builds whatever state its own output is in.
add_library(mlpk_value OBJECT value/node.cpp value/json.cpp)
target_include_directories(mlpk_value PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mlpk_value PRIVATE fmt::fmt)
target_sources(mlpk_formats PRIVATE $<TARGET_OBJECTS:mlpk_value> generated/manifest.cpp generated/spec.cpp)
mlpk_embed(mlpk_formats embedded_schema ${CMAKE_CURRENT_SOURCE_DIR}/generated/manifest.schema.json)
