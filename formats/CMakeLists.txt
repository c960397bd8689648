mlpk_library(formats .)
