# Each library uses only those above it.
mlpk_library(support support USES mlpk_formats)
mlpk_library(target target USES mlpk_formats)
