# The freestanding headers that every package carries.
add_library(mlpk_core INTERFACE)
target_include_directories(mlpk_core INTERFACE core/include)
