add_library(mlpk_bench_timing MODULE timing.c)
target_compile_options(mlpk_bench_timing PRIVATE -O2 -ffp-contract=fast)

add_executable(mlpk_bench_lazy lazy.c)
target_link_libraries(mlpk_bench_lazy PRIVATE mlpk::session)
set_target_properties(mlpk_bench_lazy PROPERTIES LINKER_LANGUAGE CXX) # for the sanitisers' run time
