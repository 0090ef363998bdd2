roundel_library(item roundel_base)
target_link_libraries(roundel_item PRIVATE absl::strings PkgConfig::xxhash)
