roundel_library(ring roundel_base PkgConfig::xxhash)
