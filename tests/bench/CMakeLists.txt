add_library(mlpk_bench_timing MODULE timing.c)
target_compile_options(mlpk_bench_timing PRIVATE -O2 -ffp-contract=fast)
