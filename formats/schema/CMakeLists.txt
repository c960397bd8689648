# The generator's output is committed, so nothing else depends on it. It compiles the few sources of formats/
# that it needs itself, and so builds even while that library is waiting for a type to be generated.
file(GLOB sources CONFIGURE_DEPENDS tool/*.cpp)
set(base error escape file output_file paging paths spool suggest text)
list(TRANSFORM base REPLACE ".+" "../base/\\0.cpp")
add_executable(mlpk-schema ${sources} tool/generated/ir.cpp ${base})
target_include_directories(mlpk-schema PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(mlpk-schema PRIVATE -O0)
target_link_libraries(mlpk-schema PRIVATE mlpk_value mlpk_yaml_object mlpk_core Threads::Threads)
mlpk_layer(mlpk-schema tool mlpk_formats)
