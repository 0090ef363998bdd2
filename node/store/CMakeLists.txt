roundel_library(store roundel_base)
target_link_libraries(roundel_store PRIVATE RocksDB::rocksdb-shared absl::btree Boost::headers)
