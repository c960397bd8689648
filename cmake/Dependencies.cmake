# The libraries that more than one folder uses, as imported targets.
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
if(NOT MLPK_LOADER_ONLY)
  find_package(ZLIB REQUIRED)
endif()

# The shared libarchive brings every compressor and an XML parser. From the static one only tar is linked.
find_library(MLPK_LIBARCHIVE libarchive.a REQUIRED)
add_library(mlpk::libarchive STATIC IMPORTED)
set_target_properties(mlpk::libarchive PROPERTIES IMPORTED_LOCATION ${MLPK_LIBARCHIVE})
