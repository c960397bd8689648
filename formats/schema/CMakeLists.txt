# The generator's output is committed, so nothing else depends on it. It compiles the few sources of formats/
# that it needs itself, and so builds even while that library is waiting for a type to be generated.
file(GLOB sources CONFIGURE_DEPENDS tool/*.cpp)
add_executable(mlpk-schema ${sources} ../generated/ir.cpp ../error.cpp ../escape.cpp ../file.cpp ../output_file.cpp
                           ../paging.cpp ../paths.cpp ../spool.cpp ../suggest.cpp)
target_include_directories(mlpk-schema PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(mlpk-schema PRIVATE -O0)
target_link_libraries(mlpk-schema PRIVATE mlpk_value mlpk_yaml_object mlpk_core Threads::Threads)
mlpk_layer(mlpk-schema tool mlpk_formats)
