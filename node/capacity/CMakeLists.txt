roundel_library(capacity roundel_cluster prometheus-cpp::core)
