mlpk_library(formats . USES mlpk::libarchive OpenSSL::Crypto ZLIB::ZLIB)
