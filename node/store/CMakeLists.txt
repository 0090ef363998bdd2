roundel_library(store roundel_base)
target_link_libraries(roundel_store PRIVATE RocksDB::rocksdb absl::btree Boost::headers)
