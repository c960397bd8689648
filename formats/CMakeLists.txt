mlpk_library(formats . USES mlpk::libarchive OpenSSL::Crypto ZLIB::ZLIB)
target_link_libraries(mlpk_formats PUBLIC mlpk_core)
