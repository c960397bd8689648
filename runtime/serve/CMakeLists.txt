# The server behind `mlpack serve`. Of Boost it uses only headers.
find_package(Boost 1.81 CONFIG REQUIRED)
mlpk_library(serve . USES mlpk_loader mlpk_data Threads::Threads)
target_link_libraries(mlpk_serve PRIVATE Boost::headers ZLIB::ZLIB)
target_compile_definitions(mlpk_serve PRIVATE MLPK_VERSION="${PROJECT_VERSION}")
