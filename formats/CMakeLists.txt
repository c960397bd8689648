mlpk_library(formats . USES mlpk::libarchive OpenSSL::Crypto)
target_link_libraries(mlpk_formats PUBLIC mlpk_core)
mlpk_library(tensors tensors USES mlpk_formats ZLIB::ZLIB)
mlpk_library(onnx onnx USES mlpk_formats)
