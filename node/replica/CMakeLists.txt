roundel_library(replica roundel_raft roundel_store roundel_cluster prometheus-cpp::core)
