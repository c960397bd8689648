file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(mlpack ${sources})
target_link_libraries(mlpack PRIVATE mlpk_package mlpk_loader Threads::Threads)

# What users get, without the tests and the tools for developers.
add_custom_target(product DEPENDS mlpack mlpk_loader mlpk_loader_shared)
